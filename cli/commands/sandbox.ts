import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DEMO_POOL, startDemoCluster, WHAT_IS_SIMULATED, type DemoCluster } from '../../sandbox/demo-cluster.js';
import type { EnvOverrides } from '../../sandbox/sandbox.js';
import { wrap } from '../render/layout.js';
import { shellWord } from '../render/plain.js';
import { say, viewOf } from '../terminal.js';

export async function run({ nodes }: { nodes: number }): Promise<void> {
  const cluster = await startDemoCluster(nodes, say);
  try {
    const envFile = join(cluster.sandbox.dir, 'env.sh');
    await writeFile(envFile, asShellScript(cluster.sandbox.env));
    const interrupted = Promise.race(['SIGINT', 'SIGTERM', 'SIGHUP'].map((signal) => once(process, signal)));
    console.log(welcome(cluster, envFile));
    await interrupted;
  } finally {
    await cluster.stop();
  }
}

function asShellScript(env: EnvOverrides): string {
  return Object.entries(env)
    .map(([name, value]) => (value === undefined ? `unset ${name}\n` : `export ${name}=${shellWord(value)}\n`))
    .join('');
}

function welcome({ sandbox, poolFile, images, worker }: DemoCluster, envFile: string): string {
  return `
${wrap(WHAT_IS_SIMULATED, 0, viewOf()).join('\n')}

Kubeconfig    ${sandbox.kubeconfig}
Temporal      ${sandbox.temporalAddress}
Temporal Web  ${sandbox.uiUrl}
Worker        process ${worker.pid}

In another terminal:
  . ${shellWord(envFile)}
  kubectl get nodes
  bootc-rollout start ${shellWord(poolFile)} --wait
  bootc-rollout set-image ${DEMO_POOL} ${images.next.ref} --wait

The sandbox is ready. Ctrl-C stops it and deletes its files.`;
}
