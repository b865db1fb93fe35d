/** Errors here name the Secret and its keys, and never a value. */
import { createHash } from 'node:crypto';
import { validateHeaderName, validateHeaderValue } from 'node:http';
import type { V1Secret } from '@kubernetes/client-node';
import type { SecretRef } from '../../model/api/bootc-node.js';
import { parseDockerConfig } from '../../model/image/docker-config.js';
import type { KubeObject } from '../../model/kube/objects.js';
import { messageOf } from '../../model/text/text.js';
import type { KubeClient } from './client.js';
import { paths } from './paths.js';

/** A Secret that is missing or holds the wrong thing. A failure to read it is a `KubeError`. */
export class SecretError extends Error {
  override readonly name = 'SecretError';

  constructor({ namespace, name }: SecretRef, problem: string) {
    super(`The Secret ${namespace}/${name} ${problem}.`);
  }
}

export async function readSecret(kube: KubeClient, ref: SecretRef): Promise<Record<string, string>> {
  return (await fetchSecret(kube, ref)).values;
}

export async function readSecretKey(kube: KubeClient, ref: SecretRef & { key: string }): Promise<string> {
  const values = await readSecret(kube, ref);
  const value = Object.hasOwn(values, ref.key) ? values[ref.key] : undefined;
  if (value === undefined) throw new SecretError(ref, `has no key ${ref.key}`);
  return value;
}

/** Each key as a header, with its name in lower case. No reference gives no headers. */
export async function readHeaders(kube: KubeClient, ref: SecretRef | undefined): Promise<Record<string, string>> {
  if (!ref) return {};
  const headers = Object.entries(await readSecret(kube, ref)).map(([key, text]) => {
    // `echo` and editors end a value with a line break.
    const value = text.trim();
    try {
      validateHeaderName(key);
      validateHeaderValue(key, value);
    } catch {
      throw new SecretError(ref, `has a key, ${key}, that cannot be sent as an HTTP header`);
    }
    return [key.toLowerCase(), value] as const;
  });
  return Object.fromEntries(headers);
}

/** The hash changes with the content. It is salted, so that whoever sees it cannot try passwords against it. */
export async function readPullSecret(
  kube: KubeClient,
  ref: SecretRef,
): Promise<{ dockerConfigJson: string; hash: string }> {
  const { uid, values } = await fetchSecret(kube, ref);
  const legacy = values['.dockercfg'];
  const dockerConfigJson = values['.dockerconfigjson'] ?? (legacy && `{"auths":${legacy}}`);
  if (dockerConfigJson === undefined) {
    throw new SecretError(ref, 'has no key .dockerconfigjson; make it with `kubectl create secret docker-registry`');
  }
  try {
    parseDockerConfig(dockerConfigJson);
  } catch (error) {
    throw new SecretError(ref, `cannot be used: ${messageOf(error)}`);
  }
  return { dockerConfigJson, hash: createHash('sha256').update(uid).update(dockerConfigJson).digest('hex') };
}

async function fetchSecret(kube: KubeClient, ref: SecretRef): Promise<{ uid: string; values: Record<string, string> }> {
  const secret = await kube.find<KubeObject & Pick<V1Secret, 'data'>>(paths.secrets(ref.namespace, ref.name));
  if (!secret) throw new SecretError(ref, 'does not exist');
  const entries = Object.entries(secret.data ?? {});
  const values = Object.fromEntries(entries.map(([key, data]) => [key, Buffer.from(data, 'base64').toString()]));
  return { uid: secret.metadata.uid, values };
}
