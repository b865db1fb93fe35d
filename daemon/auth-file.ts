import { asObject, asText, parseObject, type JsonObject } from './json.js';

/** Credentials by registry or repository, in the only fields that bootc reads. */
export type Auths = Record<string, { auth?: string; identitytoken?: string }>;

/** Reads a pull Secret's data. No error quotes it. */
export function authsInSecret(data: Record<string, string> = {}): Auths {
  const [current, legacy] = [data['.dockerconfigjson'], data['.dockercfg']];
  if (current === undefined && legacy === undefined) throw new Error('it has no .dockerconfigjson key.');
  const config = parseObject(Buffer.from(current ?? legacy ?? '', 'base64').toString());
  if (!config) throw new Error('its content is not a JSON object.');
  const entries = Object.entries(asObject(current === undefined ? config : config.auths) ?? {}).flatMap(
    ([key, entry]) => {
      const credentials = credentialsIn(asObject(entry) ?? {});
      return credentials ? [[plainKey(key), credentials] as const] : [];
    },
  );
  if (entries.length === 0) throw new Error('it holds no credentials under "auths".');
  return Object.fromEntries(entries);
}

function credentialsIn(entry: JsonObject): Auths[string] | undefined {
  const [username, password, identitytoken] = [entry.username, entry.password, entry.identitytoken].map(asText);
  const auth = asText(entry.auth) ?? (username && Buffer.from(`${username}:${password ?? ''}`).toString('base64'));
  return auth || identitytoken ? { auth, identitytoken } : undefined;
}

/** The kubelet keeps the path of a key that has a scheme. bootc would drop it, and use the entry too widely. */
function plainKey(key: string): string {
  return key
    .replace(/^https?:\/\/([^/]+)(\/v[12](?=\/|$))?/, '$1')
    .replace(/\/$/, '')
    .replace(/^(index|registry-1)\.docker\.io(?=\/|$)/, 'docker.io');
}

/** The kubelet's rule: `*` within a host label, and the path as a plain prefix. */
function kubeletWouldUse(key: string, repository: string): boolean {
  const [host = '', ...path] = key.split('/');
  const [wantedHost = '', ...wantedPath] = repository.split('/');
  const pattern = host.replace(/[^\w*]/g, '\\$&').replaceAll('*', '[^.:]*');
  return new RegExp(`^${pattern}$`).test(wantedHost) && wantedPath.join('/').startsWith(path.join('/'));
}

/** The Secret's credentials on top of the host's own file, which bootc would no longer look at. */
export function mergeAuths(hostConfig: JsonObject, auths: Auths, repository: string): JsonObject {
  const keys = Object.keys(auths);
  const usable = Object.entries(auths).filter(([key]) => !key.includes('*'));
  const merged = { ...asObject(hostConfig.auths), ...Object.fromEntries(usable) };
  // Reverse order puts longer paths first and wildcards last, as in the kubelet.
  const best = keys.toSorted().findLast((key) => kubeletWouldUse(key, repository));
  if (best === undefined) return { ...hostConfig, auths: merged };
  // bootc knows no wildcards and takes the most exact key, so spell this one out if it would pick another.
  const bootcWouldUse = Object.keys(merged)
    .toSorted()
    .findLast((key) => `${repository}/`.startsWith(`${key}/`));
  if (bootcWouldUse !== best) merged[repository] = auths[best];
  // A credential helper for the registry would win over any entry.
  const helpers = Object.entries(asObject(hostConfig.credHelpers) ?? {}).filter(
    ([registry]) => !repository.startsWith(`${registry}/`),
  );
  return { ...hostConfig, auths: merged, credHelpers: helpers.length > 0 ? Object.fromEntries(helpers) : undefined };
}
