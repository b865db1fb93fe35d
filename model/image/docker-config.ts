import { DOCKER_HUB, type ImageReference } from './reference.js';

/** One entry of a dockerconfigjson, in the only two fields that bootc reads. */
export interface RegistryLogin {
  /** Base64 of `user:password`. */
  auth?: string;
  identitytoken?: string;
}

export type RegistryLogins = Record<string, RegistryLogin>;

/** Its errors never quote the input, as those of `JSON.parse` would. Entries without credentials are left out. */
export function parseDockerConfig(json: string): RegistryLogins {
  let auths: unknown;
  try {
    auths = (JSON.parse(json.trim()) as { auths?: unknown } | null)?.auths;
  } catch {
    throw new Error('the dockerconfigjson is not valid JSON');
  }
  if (typeof auths !== 'object' || auths === null || Array.isArray(auths)) {
    throw new Error('the dockerconfigjson has no "auths" mapping');
  }
  const logins = Object.entries(auths).map(([key, entry]) => [key, loginOf(entry)] as const);
  return Object.fromEntries(logins.filter(([, login]) => login.auth ?? login.identitytoken));
}

/** Matches as bootc does, from the longest path to the bare host, and then by the kubelet's wildcards. */
export function loginFor(
  logins: RegistryLogins,
  { registry, path }: Pick<ImageReference, 'registry' | 'path'>,
): RegistryLogin | undefined {
  const wanted = path.split('/');
  const [best] = Object.entries(logins)
    .map(([key, login]) => ({ ...scopeOf(key), login }))
    .filter(({ host, parts }) => hostMatches(host, registry) && parts.every((part, index) => part === wanted[index]))
    .sort((a, b) => b.rank - a.rank);
  return best?.login;
}

function loginOf(entry: unknown): RegistryLogin {
  const fields = (entry ?? {}) as Record<string, unknown>;
  const [given, username, password, identitytoken] = ['auth', 'username', 'password', 'identitytoken'].map((name) =>
    typeof fields[name] === 'string' ? fields[name] : '',
  );
  // `base64` wraps long lines, which a header cannot hold.
  const auth = given?.replace(/\s/g, '') || (username && Buffer.from(`${username}:${password}`).toString('base64'));
  return { ...(auth && { auth }), ...(identitytoken && { identitytoken }) };
}

/** A key with a scheme stands for its whole host. */
function scopeOf(key: string): { host: string; parts: string[]; rank: number } {
  const bare = key.replace(/^https?:\/\//, '');
  const [host = '', ...path] = bare.split('/').filter((part) => part !== '');
  const parts = bare === key ? path : [];
  const exactness = host.includes('*') ? 0 : bare === key ? 2 : 1;
  return { host, parts, rank: exactness * 1000 + parts.length };
}

function hostMatches(pattern: string, registry: string): boolean {
  const escaped = canonicalHost(pattern).replace(/[^\w*]/g, '\\$&');
  return new RegExp(`^${escaped.replace(/\*+/g, '[^.:]*')}$`).test(canonicalHost(registry));
}

function canonicalHost(host: string): string {
  const name = host.toLowerCase();
  return [`index.${DOCKER_HUB}`, `registry-1.${DOCKER_HUB}`].includes(name) ? DOCKER_HUB : name;
}
