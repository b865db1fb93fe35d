import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import type { PluginOptions } from './exec-plugin.js';

/** TLS settings and headers. */
export type Credentials = RequestOptions & { expiresAtMs?: number };

/** Where the API server is and how to prove who we are. */
export interface Connection {
  server: string;
  /** Asked for again now and then, because tokens rotate. */
  credentials(): Promise<Credentials>;
  /** The API server has refused the last credentials. */
  onUnauthorized?(): void;
  close?(): void;
}

export interface ClusterChoice {
  kubeconfig?: string;
  context?: string;
}

export const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** A named kubeconfig, else the pod's service account, else `~/.kube/config`. */
export async function findConnection(choice: ClusterChoice = {}, options: PluginOptions = {}): Promise<Connection> {
  const { KUBECONFIG, KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  if (host && !KUBECONFIG && !choice.kubeconfig && !choice.context) return inCluster(host, port);
  // Loaded on demand: the client library is large, and a pod does not need it.
  const { fromKubeconfig } = await import('./kubeconfig.js');
  return fromKubeconfig(choice, options);
}

function inCluster(host: string, port: string): Connection {
  return {
    server: `https://${host.includes(':') ? `[${host}]` : host}:${port}`,
    credentials: async () => ({
      ca: await readFile(`${SERVICE_ACCOUNT}/ca.crt`),
      headers: { Authorization: `Bearer ${(await readFile(`${SERVICE_ACCOUNT}/token`, 'utf8')).trim()}` },
    }),
  };
}
