import type { HookSpec } from '../model/api/pool.js';
import { httpUrl } from '../model/api/schema/fields.js';
import { messageOf } from '../model/text/text.js';
import { proxyFromEnv, send } from './http.js';
import type { KubeClient } from './kube/client.js';
import { readHeaders, readSecret, SecretError } from './kube/secrets.js';

export type HookOutcome = { ok: true } | { ok: false; problem: string; isUnanswered?: true };

/**
 * Makes one call, and throws only when `signal` aborts. A redirect is not followed: it could carry the headers to
 * another host, and a login page's 200 would count as success.
 */
export async function callHook(
  kube: KubeClient,
  hook: HookSpec,
  body: object,
  idempotencyKey: string,
  signal?: AbortSignal,
): Promise<HookOutcome> {
  try {
    const { status } = await send({
      url: await urlOf(kube, hook),
      method: hook.method,
      headers: {
        ...(await readHeaders(kube, hook.headersFrom)),
        'content-type': 'application/json',
        'idempotency-key': asHeaderValue(idempotencyKey),
      },
      body: JSON.stringify(body),
      timeoutMs: hook.timeoutSeconds * 1000,
      proxy: proxyFromEnv(process.env),
      signal,
    });
    const passed = hook.expectedStatus?.includes(status) ?? (status >= 200 && status < 300);
    if (passed) return { ok: true };
    return { ok: false, problem: `it answered ${status}, not ${hook.expectedStatus?.join(' or ') ?? '2xx'}` };
  } catch (error) {
    signal?.throwIfAborted();
    return { ok: false, problem: messageOf(error), isUnanswered: true };
  }
}

async function urlOf(kube: KubeClient, { url, urlFrom }: HookSpec): Promise<URL> {
  if (!urlFrom) return new URL(url ?? '');
  const text = (await readSecret(kube, urlFrom))[urlFrom.key];
  if (typeof text !== 'string') throw new SecretError(urlFrom, `has no key ${urlFrom.key}`);
  const { data, error } = httpUrl().safeParse(text.trim());
  if (error) throw new SecretError(urlFrom, `has a key, ${urlFrom.key}, whose value ${error.issues[0]?.message}`);
  return new URL(data);
}

/** The key may hold a hook's name, and a header holds only ASCII. */
function asHeaderValue(text: string): string {
  return text.replace(/[^ -~]+/g, (run) => Buffer.from(run).toString('hex').replace(/../g, '%$&'));
}
