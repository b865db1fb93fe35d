import { once } from 'node:events';
import { mkdir, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { shellWord } from '../../model/text/plain.js';
import { DEMO_POOL, startDemoCluster, WHAT_IS_SIMULATED, type DemoCluster } from '../../sandbox/demo-cluster.js';
import { inPackage } from '../../sandbox/package.js';
import { findPrograms } from '../../sandbox/programs/index.js';
import type { EnvOverrides } from '../../sandbox/sandbox.js';
import { wrap } from '../render/layout.js';
import { say, viewOf } from '../terminal.js';

export async function run({ nodes }: { nodes: number }): Promise<void> {
  const cluster = await startDemoCluster(nodes, say);
  try {
    const envFile = join(cluster.sandbox.dir, 'env.sh');
    const bin = await linkPrograms(join(cluster.sandbox.dir, 'bin'));
    await writeFile(envFile, `${asShellScript(cluster.sandbox.env)}export PATH=${shellWord(bin)}:"$PATH"\n`);
    const interrupted = Promise.race(['SIGINT', 'SIGTERM', 'SIGHUP'].map((signal) => once(process, signal)));
    console.log(welcome(cluster, envFile));
    await interrupted;
  } finally {
    await cluster.stop();
  }
}

/** The commands that the welcome suggests must work from a bare checkout. */
async function linkPrograms(folder: string): Promise<string> {
  const found = await findPrograms(['kubectl', 'temporal'], { onProgress: say });
  const programs = Object.entries({ ...found, 'bootc-rollout': inPackage('dist/cli/main.js') });
  await mkdir(folder);
  await Promise.all(programs.map(([name, path]) => symlink(path, join(folder, name))));
  return folder;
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
