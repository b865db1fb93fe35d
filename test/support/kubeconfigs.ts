import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { KubeClient } from '../../adapters/kube/client.js';
import { fromKubeconfig } from '../../adapters/kube/kubeconfig.js';
import { kubeconfigOf } from '../../sandbox/control-plane.js';
import { answer, serveInTest, type Handler } from './http-server.js';
import { issueCertificates } from './temporal-front.js';

/** The end of a plugin's script. */
export const printCredential = (status: object) =>
  `printf %s '${JSON.stringify({ kind: 'ExecCredential', apiVersion: 'client.authentication.k8s.io/v1', status })}'`;

export const execOf = (command: string, rest: object = {}) => ({
  exec: { apiVersion: 'client.authentication.k8s.io/v1', command, interactiveMode: 'Never', ...rest },
});

/** A server with TLS on loopback, and a folder for kubeconfigs that lead to it. */
export async function kubeconfigFolder(handle: Handler = answer(200, {})) {
  const folder = mkdtempSync(join(tmpdir(), 'kubeconfig-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const certificates = issueCertificates(folder);
  const [key, cert, ca] = [certificates.server.key, certificates.server.cert, certificates.ca.cert].map((file) =>
    readFileSync(file, 'utf8'),
  );
  const tls = { key, cert, ca, requestCert: true, rejectUnauthorized: false };
  const server = await serveInTest(handle, tls);
  const write = (name: string, content: string) => {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content, { mode: 0o700 });
    return path;
  };
  const own = { server: server.url, 'certificate-authority': 'ca.crt', 'tls-server-name': 'temporal.test' };
  return {
    ...server,
    folder,
    write,
    read: (name: string) => readFileSync(join(folder, name), 'utf8'),
    script: (name: string, body: string) => write(name, `#!/bin/sh\ncd ${folder}\n${body}\n`),
    kubeconfig: (user: object, cluster: object = {}) =>
      write('config', kubeconfigOf('test', { ...own, ...cluster }, user)),
  };
}

export function clientFor(kubeconfig: string | undefined, options = {}) {
  const kube = new KubeClient(fromKubeconfig({ kubeconfig }, options));
  onTestFinished(() => kube.close());
  return kube;
}
