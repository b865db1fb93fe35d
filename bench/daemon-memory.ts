/**
 * The resident memory of `bootc-rollout daemon` at rest, against a real API server and a simulated host.
 * Usage: node dist/bench/daemon-memory.js [SECONDS]. It needs Linux, and fails above the limit.
 */
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { paths } from '../adapters/kube/paths.js';
import { daemonIs, type BootcNode } from '../model/bootc-node.js';
import { API_VERSION } from '../model/names.js';
import { StandInHost } from '../sandbox/host/stand-in-host.js';
import { startSandbox, type Sandbox } from '../sandbox/sandbox.js';
import { waitFor } from '../sandbox/wait.js';

const LIMIT_MB = 70;
const SETTLE_MS = 5_000;
const idleSeconds = Number(process.argv[2] ?? 90);
const image = (digit: string): string => `registry.example/os@sha256:${digit.repeat(64)}`;

const CASES = [
  { name: 'up-to-date', desiredImage: image('a'), activity: 'Idle' },
  { name: 'after-staging', desiredImage: image('b'), activity: 'Staged' },
] as const;

function megabytes(pid: number | undefined, field: string): number {
  const kibibytes = new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
  return Math.round((Number(kibibytes) * 1024) / 1e5) / 10;
}

async function measure({ kube, kubeconfig }: Sandbox, { name, desiredImage, activity }: (typeof CASES)[number]) {
  const spec = { desiredImage, desiredImageState: 'Staged' };
  await kube.create(paths.bootcNodes(), { apiVersion: API_VERSION, kind: 'BootcNode', metadata: { name }, spec });
  const read = (): Promise<BootcNode> => kube.get(paths.bootcNodes(name));
  const host = await StandInHost.create({ name, kubeconfig, image: image('a') });
  try {
    host.startDaemon();
    await waitFor(async () => daemonIs(activity, await read()), { what: `${name} to report ${activity}` });
    await sleep(SETTLE_MS);
    const before = await read();
    await sleep(idleSeconds * 1000);
    const pid = host.daemon?.pid;
    return {
      case: name,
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
  const results = await Promise.all(CASES.map((each) => measure(sandbox, each)));
  console.log(`Node ${process.version}, after ${idleSeconds} s at rest. The limit is ${LIMIT_MB} MB resident.`);
  console.table(results);
  if (!results.every(({ residentMB, wroteAtRest }) => residentMB <= LIMIT_MB && !wroteAtRest)) process.exitCode = 1;
} finally {
  await sandbox.stop();
}
