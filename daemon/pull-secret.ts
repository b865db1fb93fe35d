import type { KubeClient } from '../adapters/kube/client.js';
import { paths } from '../adapters/kube/paths.js';
import type { SecretRef } from '../model/api/bootc-node.js';
import { loginFor, parseDockerConfig, type RegistryLogins } from '../model/image/docker-config.js';
import { messageOf } from '../model/text/text.js';
import type { HostApi } from './host.js';
import { asObject, asText, parseObject, type JsonObject } from './json.js';
import type { TargetImage } from './target.js';

/** bootc uses the first of these that exists, alone. */
const AUTH_FILE = '/run/ostree/auth.json';
const HIDDEN_AUTH_FILES = ['/etc/ostree/auth.json', '/usr/lib/ostree/auth.json'];
/** A key that marks the file as ours and keeps the file that it replaced, so that one atomic write does all. */
const MARK = 'bootc-rollout';

/** Keeps the host's registry credentials in step with the BootcNode's pull Secret. */
export class PullSecret {
  private fetched?: { key: string; logins: RegistryLogins };

  constructor(
    private readonly host: HostApi,
    private readonly kube: Pick<KubeClient, 'get'>,
  ) {}

  async install(ref: SecretRef, hash: string | undefined, target: TargetImage): Promise<void> {
    const key = JSON.stringify([ref.namespace, ref.name, hash]);
    if (this.fetched?.key !== key) this.fetched = { key, logins: await this.fetch(ref) };
    const { text, replaced } = await this.readAuthFile();
    const config = merge(await this.hostConfig(replaced), this.fetched.logins, target);
    const wanted = JSON.stringify({ ...config, [MARK]: { replaced } });
    if (wanted !== text) await this.host.writeFile(AUTH_FILE, wanted);
  }

  async remove(): Promise<void> {
    this.fetched = undefined;
    const { text, replaced } = await this.readAuthFile();
    if (text === replaced) return;
    await (replaced === undefined ? this.host.removeFile(AUTH_FILE) : this.host.writeFile(AUTH_FILE, replaced));
  }

  private async fetch({ namespace, name }: SecretRef): Promise<RegistryLogins> {
    try {
      const { data } = await this.kube.get<{ data?: Record<string, string> }>(paths.secrets(namespace, name));
      const encoded = data?.['.dockerconfigjson'];
      if (encoded === undefined) throw new Error('it has no .dockerconfigjson key');
      const logins = parseDockerConfig(Buffer.from(encoded, 'base64').toString());
      if (Object.keys(logins).length === 0) throw new Error('it holds no credentials');
      return logins;
    } catch (error) {
      throw new Error(`Cannot use the pull Secret ${namespace}/${name}: ${messageOf(error)}`, { cause: error });
    }
  }

  /** `replaced` is what the file would hold without us. */
  private async readAuthFile(): Promise<{ text?: string; replaced?: string }> {
    const text = await this.host.readFile(AUTH_FILE);
    const mark = asObject(parseObject(text ?? '')?.[MARK]);
    return { text, replaced: mark ? asText(mark.replaced) : text };
  }

  private async hostConfig(replaced: string | undefined): Promise<JsonObject> {
    for (const path of [AUTH_FILE, ...HIDDEN_AUTH_FILES]) {
      const text = path === AUTH_FILE ? replaced : await this.host.readFile(path);
      if (text === undefined) continue;
      const config = text.trim() === '' ? {} : parseObject(text);
      if (!config)
        throw new Error(`The host's ${path} is not a JSON object, so the pull Secret cannot be added to it.`);
      return config;
    }
    return {};
  }
}

/** The Secret's logins on top of the host's own file, which bootc would no longer look at. */
function merge(hostConfig: JsonObject, logins: RegistryLogins, target: TargetImage): JsonObject {
  const withoutWildcards = Object.entries(logins).filter(([key]) => !key.includes('*'));
  const auths = { ...asObject(hostConfig.auths), ...Object.fromEntries(withoutWildcards) };
  const login = loginFor(logins, target);
  if (!login) return { ...hostConfig, auths };
  // bootc knows no wildcards and takes the longest key, so name the repository if it would pick another entry.
  const longestKey = Object.keys(auths)
    .toSorted()
    .findLast((key) => `${target.repository}/`.startsWith(`${key}/`));
  if (auths[longestKey ?? ''] !== login) auths[target.repository] = login;
  // A credential helper for the registry would win over any entry.
  const credHelpers = hostConfig.credHelpers && { ...asObject(hostConfig.credHelpers), [target.registry]: undefined };
  return { ...hostConfig, auths, credHelpers };
}
