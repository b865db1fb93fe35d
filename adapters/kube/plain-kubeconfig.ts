import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import type { Connection } from './connection.js';

type Settings = Record<string, string | undefined>;
type Named<Key extends string> = ({ name: string } & Record<Key, Settings | undefined>)[];

interface Kubeconfig {
  'current-context'?: string;
  contexts?: Named<'context'>;
  clusters?: Named<'cluster'>;
  users?: Named<'user'>;
}

const PLAIN_SETTING = /^(server|extensions|token|(certificate-authority|client-certificate|client-key)(-data)?)$/;

/**
 * Reads a kubeconfig that holds only a server, certificates and a token, without the client library, which would
 * double the daemon's memory. Anything else, errors included, gives `undefined` and is left to the library.
 */
export async function fromPlainKubeconfig(file: string, contextName?: string): Promise<Connection | undefined> {
  const found = await readSettings(file, contextName).catch(() => undefined);
  if (!found) return undefined;
  const { server, token } = found;
  // The library refuses plain HTTP unless the file says otherwise.
  if (typeof server !== 'string' || !server.startsWith('https://')) return undefined;
  if (!Object.keys(found).every((key) => PLAIN_SETTING.test(key))) return undefined;
  const pem = async (key: string): Promise<Buffer | undefined> => {
    const [data, path] = [found[`${key}-data`], found[key]];
    return data ? Buffer.from(data, 'base64') : path ? readFile(resolve(dirname(file), path)) : undefined;
  };
  return {
    server,
    credentials: async () => ({
      ca: await pem('certificate-authority'),
      cert: await pem('client-certificate'),
      key: await pem('client-key'),
      headers: token ? { Authorization: `Bearer ${token}` } : {},
    }),
  };
}

async function readSettings(file: string, contextName: string | undefined): Promise<Settings | undefined> {
  const text = await readFile(file, 'utf8');
  // The parser's warnings would quote the file.
  const config = (
    text.startsWith('{') ? JSON.parse(text) : (await import('yaml')).parse(text, { logLevel: 'error' })
  ) as Kubeconfig;
  const { context } = config.contexts?.find(({ name }) => name === (contextName || config['current-context'])) ?? {};
  const { cluster } = config.clusters?.find(({ name }) => name === context?.cluster) ?? {};
  const { user } = config.users?.find(({ name }) => name === context?.user) ?? {};
  return cluster && user && { ...cluster, ...user };
}
