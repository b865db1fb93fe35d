/**
 * The resident memory of each image's daemon at rest after staging, against a real API server and a simulated host.
 * Usage: node dist/bench/daemon-memory.js [SECONDS]. It needs Linux, and fails above the limit.
 */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { findConnection, SERVICE_ACCOUNT } from '../adapters/kube/connection.js';
import { paths } from '../adapters/kube/paths.js';
import { daemonIs, type BootcNode } from '../model/api/bootc-node.js';
import { API_VERSION } from '../model/api/names.js';
import { StandInHost, type StandInOptions } from '../sandbox/host/stand-in-host.js';
import { startSandbox, type Sandbox } from '../sandbox/sandbox.js';
import { waitFor } from '../sandbox/wait.js';

const LIMIT_MB = 60;
const SETTLE_MS = 5_000;
const idleSeconds = Number(process.argv[2] ?? 20);
const image = (digit: string): string => `registry.example/os@sha256:${digit.repeat(64)}`;

/** The daemon looks at its host once a minute, so this is two hours' worth of garbage. */
const CHECKS = 120;
/** What the chart sets. The limit applies to the daemon's image with these; the other runs are for comparison. */
const NODE_FLAGS = ['--jitless', '--max-semi-space-size=1'];

function megabytes(pid: number | undefined, field: string): number {
  const kibibytes = new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
  return Math.round((Number(kibibytes) * 1024) / 1e5) / 10;
}

/**
 * Writes a script for `node --require` that gives the daemon a pod's credentials: the API server's address in the
 * environment, and the service account's files. With a kubeconfig it would load a library that no pod loads.
 */
async function writePodPreload(file: string, kubeconfig: string): Promise<void> {
  const connection = await findConnection({ kubeconfig });
  const { hostname, port } = new URL(connection.server);
  const { ca, headers } = (await connection.credentials()) as { ca: Buffer; headers: { Authorization: string } };
  const files = {
    [`${SERVICE_ACCOUNT}/ca.crt`]: ca.toString(),
    [`${SERVICE_ACCOUNT}/token`]: headers.Authorization.replace('Bearer ', ''),
  };
  const script = `
    Object.assign(process.env, ${JSON.stringify({ KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port })});
    const fs = require('node:fs/promises'), { readFile } = fs, files = ${JSON.stringify(files)};
    fs.readFile = async (path, options) => files[path] ?? readFile(path, options);`;
  writeFileSync(file, script, { mode: 0o600 });
}

async function measure(sandbox: Sandbox, name: string, program: StandInOptions['program'], nodeFlags: string[]) {
  const { kube } = sandbox;
  const preload = join(sandbox.dir, `${name}.cjs`);
  await writePodPreload(preload, sandbox.kubeconfig);
  const spec = { desiredImage: image('b'), desiredImageState: 'Staged' };
  await kube.create(paths.bootcNodes(), { apiVersion: API_VERSION, kind: 'BootcNode', metadata: { name }, spec });
  const read = (): Promise<BootcNode> => kube.get(paths.bootcNodes(name));
  const flags = [...nodeFlags, '--require', preload];
  const host = await StandInHost.create({ name, kubeconfig: '', program, nodeFlags: flags, image: image('a') });
  try {
    host.startDaemon();
    await waitFor(async () => daemonIs('Staged', await read()), { what: `${name} to stage its image` });
    await sleep(SETTLE_MS);
    const before = await read();
    for (let done = 0; done < CHECKS; done++) {
      host.commands.length = 0;
      host.files.touch('/ostree/bootc');
      await waitFor(() => host.commands.flat().includes('status'), { what: 'the daemon to look at its host' });
    }
    await sleep(idleSeconds * 1000);
    const pid = host.daemon?.pid;
    return {
      image: program,
      nodeFlags: nodeFlags.join(' '),
      residentMB: megabytes(pid, 'VmRSS'),
      privateMB: megabytes(pid, 'RssAnon'),
      peakMB: megabytes(pid, 'VmHWM'),
      wroteAtRest: (await read()).metadata.resourceVersion !== before.metadata.resourceVersion,
    };
  } finally {
    await host.stop();
  }
}

if (!(idleSeconds > 0)) throw new Error('SECONDS must be a positive number.');
const sandbox = await startSandbox();
try {
  const [tuned, ...others] = await Promise.all([
    measure(sandbox, 'tuned', 'daemon', NODE_FLAGS),
    measure(sandbox, 'plain', 'daemon', []),
    measure(sandbox, 'full', 'full', NODE_FLAGS),
  ]);
  console.log(
    `Node ${process.version}, after ${CHECKS} checks and ${idleSeconds} s at rest. The limit is ${LIMIT_MB} MB resident.`,
  );
  console.table([tuned, ...others]);
  if (!(tuned.residentMB <= LIMIT_MB) || tuned.wroteAtRest) process.exitCode = 1;
} finally {
  await sandbox.stop();
}
