import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { messageOf } from '../../model/text/text.js';
import type { ClusterChoice, Connection, Credentials } from './connection.js';
import { ExecPlugin, expiryOf, type ExecConfig, type PluginOptions } from './exec-plugin.js';

export function fromKubeconfig(choice: ClusterChoice, use: PluginOptions = {}): Connection {
  const config = load(choice.kubeconfig);
  if (choice.context) config.setCurrentContext(choice.context);
  const cluster = config.getCurrentCluster();
  if (!cluster) {
    const known = config.getContexts().map((context) => context.name);
    throw new Error(`The kubeconfig has no context "${config.getCurrentContext()}". It has: ${known.join(', ')}.`);
  }
  const user = config.getCurrentUser();
  const plugin = user?.exec ? new ExecPlugin(user.exec as ExecConfig, use) : undefined;
  // Or the library would run the plugin too.
  config.users = user ? [{ ...user, exec: undefined }] : [];
  return {
    server: cluster.server,
    async credentials() {
      const options = await credentialsFrom(plugin);
      await config.applyToHTTPSOptions(options);
      // The library's own agent is needed only for a proxy; ours keeps connections alive.
      if (!cluster.proxyUrl) delete options.agent;
      return options;
    },
    onUnauthorized: () => plugin?.forget(),
    close: () => plugin?.stop(),
  };
}

async function credentialsFrom(plugin: ExecPlugin | undefined): Promise<Credentials> {
  if (!plugin) return {};
  const issued = await plugin.credential();
  const { token, clientCertificateData: cert, clientKeyData: key } = issued;
  return { cert, key, headers: token ? { Authorization: `Bearer ${token}` } : {}, expiresAtMs: expiryOf(issued) };
}

/** As kubectl does: the first file that names a thing decides it. */
function load(explicit: string | undefined): KubeConfig {
  const listed = process.env.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  const wanted = explicit ? [explicit] : listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')];
  const files = wanted.filter((file) => existsSync(file)).map(loadFile);
  if (files.length === 0)
    throw new Error(`No kubeconfig at ${wanted.join(', ')}. Set KUBECONFIG or pass --kubeconfig.`);
  const merged = new KubeConfig();
  merged.loadFromOptions({
    clusters: files.flatMap((file) => file.clusters),
    users: files.flatMap((file) => file.users),
    contexts: files.flatMap((file) => file.contexts),
    currentContext: files.find((file) => file.currentContext)?.currentContext ?? '',
  });
  return merged;
}

function loadFile(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(file);
    config.makePathsAbsolute(dirname(file));
  } catch (error) {
    // A YAML error goes on to quote the file, credentials included.
    throw new Error(`Cannot read the kubeconfig ${file}: ${messageOf(error).split('\n')[0]}`, { cause: error });
  }
  return config;
}
