import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { isRegistryHost, type ImageReference } from '../../model/image/reference.js';
import { proxyFromEnv, type ProxySettings } from '../proxy.js';

export interface RegistrySettings {
  /** PEM, trusted beside the public authorities. */
  ca?: string;
  /** Each side is a registry with an optional path. */
  mirrors?: { from: string; to: string }[];
  /** Registries that may speak plain HTTP, or TLS with any certificate. */
  insecure?: string[];
  proxy?: ProxySettings;
  /** For each request. */
  timeoutMs?: number;
}

export type Location = Pick<ImageReference, 'registry' | 'path'>;

const CA = 'BOOTC_ROLLOUT_REGISTRY_CA';
const MIRRORS = 'BOOTC_ROLLOUT_REGISTRY_MIRRORS';
const INSECURE = 'BOOTC_ROLLOUT_REGISTRY_INSECURE';

/** Throws, naming the setting, so that a worker with a bad one does not start. */
export function registrySettingsFromEnv(env: NodeJS.ProcessEnv): RegistrySettings {
  const insecure = itemsOf(env[INSECURE]);
  if (!insecure.every(isRegistryHost)) {
    throw new Error(`${INSECURE} must list hosts with no scheme or path, such as registry.lan:5000,cache.lan.`);
  }
  return {
    ...(env[CA] && { ca: readCertificates(env[CA]) }),
    mirrors: itemsOf(env[MIRRORS]).map(parseMirror),
    insecure,
    proxy: proxyFromEnv(env),
  };
}

/** Where to ask about an image: at the mirror with the longest matching `from`, else at its own registry. */
export function locate(reference: ImageReference, { mirrors = [] }: RegistrySettings): Location {
  const { repository } = reference;
  const [mirror] = mirrors
    .filter(({ from }) => `${repository}/`.startsWith(`${from}/`))
    .sort((a, b) => b.from.length - a.from.length);
  if (!mirror) return reference;
  const [registry = '', ...path] = (mirror.to + repository.slice(mirror.from.length)).split('/');
  return { registry, path: path.join('/') };
}

function itemsOf(list = ''): string[] {
  return list
    .split(',')
    .map((item) => item.trim())
    .filter((item) => item !== '');
}

function parseMirror(item: string): { from: string; to: string } {
  const sides = item.split('=').map((side) => side.trim().replace(/\/$/, ''));
  const isPrefix = (side: string): boolean => isRegistryHost(side.replace(/(\/[a-z0-9._-]+)+$/, ''));
  const [from, to] = sides;
  if (from && to && sides.length === 2 && sides.every(isPrefix)) return { from, to };
  throw new Error(`${MIRRORS} must list from=to pairs with no scheme, such as quay.io=mirror.lan/quay.`);
}

function readCertificates(path: string): string {
  try {
    const pem = readFileSync(path, 'utf8');
    new X509Certificate(pem);
    return pem;
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new Error(`${CA} must name a readable file of PEM certificates (${code}).`, { cause: error });
  }
}
