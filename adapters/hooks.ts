import type { HookSpec } from '../model/api/pool.js';
import { httpUrl } from '../model/api/schema/fields.js';
import { clip, messageOf } from '../model/text/text.js';
import { jsonOf, send, type HttpReply } from './http.js';
import type { KubeClient } from './kube/client.js';
import { readHeaders, readSecretKey, SecretError } from './kube/secrets.js';
import { proxyFromEnv } from './proxy.js';

const MAX_REPLY_BYTES = 65_536;
const MAX_QUOTE_LENGTH = 160;
const WORD = /[\p{L}\p{N}]+/gu;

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
    const [url, headers] = [await urlOf(kube, hook), await readHeaders(kube, hook.headersFrom)];
    const passes = (status: number): boolean =>
      hook.expectedStatus?.includes(status) ?? (status >= 200 && status < 300);
    const reply = await send({
      url,
      method: hook.method,
      headers: {
        ...headers,
        'content-type': 'application/json',
        'idempotency-key': asHeaderValue(idempotencyKey),
      },
      body: JSON.stringify(body),
      timeoutMs: hook.timeoutSeconds * 1000,
      maxReplyBytes: MAX_REPLY_BYTES,
      isExplained: (status) => !passes(status),
      proxy: proxyFromEnv(process.env),
      signal,
    });
    if (passes(reply.status)) return { ok: true };
    const secrets = [...Object.values(headers), ...(hook.urlFrom ? [url.host, url.pathname, url.search] : [])];
    const problem = `it answered ${reply.status}, not ${hook.expectedStatus?.join(' or ') ?? '2xx'}`;
    return { ok: false, problem: problem + quoteOf(reply, secrets) };
  } catch (error) {
    signal?.throwIfAborted();
    return { ok: false, problem: messageOf(error), isUnanswered: true };
  }
}

/** The `message` of a JSON reply. It enters the history, so any word of it that came from a Secret is left out. */
function quoteOf(reply: HttpReply, secrets: readonly string[]): string {
  const { message } = (jsonOf(reply) ?? {}) as { message?: unknown };
  if (typeof message !== 'string' || message.trim() === '') return '';
  const words = new Set(secrets.flatMap((secret) => secret.match(WORD) ?? []));
  const hidden = message.replace(WORD, (word) => (words.has(word) ? '***' : word));
  return `: "${clip(hidden.trim(), MAX_QUOTE_LENGTH)}"`;
}

async function urlOf(kube: KubeClient, { url, urlFrom }: HookSpec): Promise<URL> {
  if (!urlFrom) return new URL(url ?? '');
  const text = await readSecretKey(kube, urlFrom);
  const { data, error } = httpUrl().safeParse(text.trim());
  if (error) throw new SecretError(urlFrom, `has a key, ${urlFrom.key}, whose value ${error.issues[0]?.message}`);
  return new URL(data);
}

/** The key may hold a hook's name, and a header holds only ASCII. */
function asHeaderValue(text: string): string {
  return text.replace(/[^ -~]+/g, (run) => Buffer.from(run).toString('hex').replace(/../g, '%$&'));
}
