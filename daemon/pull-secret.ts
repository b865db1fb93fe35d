import type { KubeClient } from '../adapters/kube/client.js';
import { paths } from '../adapters/kube/paths.js';
import type { SecretRef } from '../model/bootc-node.js';
import { messageOf } from '../model/text.js';
import { authsInSecret, mergeAuths, type Auths } from './auth-file.js';
import type { Host } from './host.js';
import { asObject, asText, parseObject, type JsonObject } from './json.js';

/** bootc uses the first of these that exists, alone. */
const AUTH_FILE = '/run/ostree/auth.json';
const HIDDEN_AUTH_FILES = ['/etc/ostree/auth.json', '/usr/lib/ostree/auth.json'];
/** A key that marks the file as ours and keeps the file that it replaced, so that one atomic write does all. */
const MARK = 'bootc-rollout';

/** Keeps the host's registry credentials in step with the BootcNode's pull Secret. */
export class PullSecret {
  private fetched?: { key: string; auths: Auths };

  constructor(
    private readonly host: Host,
    private readonly kube: Pick<KubeClient, 'get'>,
  ) {}

  async install(ref: SecretRef, hash: string | undefined, repository: string): Promise<void> {
    const key = JSON.stringify([ref.namespace, ref.name, hash]);
    if (this.fetched?.key !== key) this.fetched = { key, auths: await this.fetch(ref) };
    const { text, replaced } = await this.readAuthFile();
    const config = mergeAuths(await this.hostConfig(replaced), this.fetched.auths, repository);
    const wanted = JSON.stringify({ ...config, [MARK]: { replaced } });
    if (wanted !== text) await this.host.writeFile(AUTH_FILE, wanted);
  }

  async remove(): Promise<void> {
    this.fetched = undefined;
    const { text, replaced } = await this.readAuthFile();
    if (text === replaced) return;
    await (replaced === undefined ? this.host.removeFile(AUTH_FILE) : this.host.writeFile(AUTH_FILE, replaced));
  }

  private async fetch({ namespace, name }: SecretRef): Promise<Auths> {
    try {
      const { data } = await this.kube.get<{ data?: Record<string, string> }>(paths.secrets(namespace, name));
      return authsInSecret(data);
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
