import type { FleetStatus } from '../../model/fleet/status.js';
import { listSome } from '../../model/text/text.js';
import {
  addFollowingPool,
  fleetManifest,
  registerCluster,
  selfContainedKubeconfig,
  startInstallation,
  type Installation,
} from '../../sandbox/clusters.js';
import { WHAT_IS_SIMULATED } from '../../sandbox/demo-cluster.js';
import { startRegistry } from '../../sandbox/registry.js';
import { Stack } from '../../sandbox/stack.js';
import { Rollouts, type Fleets } from '../../starter/index.js';
import { wrap } from '../render/layout.js';
import { say, viewOf } from '../terminal.js';
import { openFleetProgress } from './steering.js';

const FLEET = 'os';
const NODES = 3;
const HOST_TIMINGS = { pullMs: 1_000, rebootMs: 2_000 };
const STAGES = [
  { name: 'canary', clusterSelector: { matchLabels: { cluster: 'lab' } }, soakSeconds: 5 },
  { name: 'prod', clusterSelector: {}, minUpdated: '50%' },
];
const TIME_LIMIT_MS = 10 * 60_000;

export async function runFleetDemo(): Promise<void> {
  const stack = new Stack();
  try {
    const registry = stack.add(await startRegistry({ onProgress: say }));
    const [old, image] = [await registry.push('demo/os:41'), await registry.push('demo/os:42')];
    const start = (name: string): Promise<Installation> => {
      say(`Starting cluster ${name}, with a Temporal, a worker and a controller of its own`);
      return startInstallation(stack, name, name === 'lab' ? { ui: true, onProgress: say } : {});
    };
    const installations = [await start('lab'), await start('east'), await start('west')] as const;
    const [{ sandbox: hub }, , west] = installations;
    const pool = { name: 'workers', fleet: FLEET, nodes: NODES, image: old.pinned, node: HOST_TIMINGS };
    const nodes = (await Promise.all(installations.map((each) => addFollowingPool(stack, each, pool)))).flatMap(
      (each) => each.nodes,
    );
    const register = async ({ name, sandbox }: Installation) =>
      registerCluster(hub.kube, name, await selfContainedKubeconfig(sandbox));
    const clusters = await Promise.all(installations.map(register));
    console.log(`\n${wrap(WHAT_IS_SIMULATED, 0, viewOf()).join('\n')}\nTemporal Web of the hub, lab: ${hub.uiUrl}\n`);

    const rollouts = await Rollouts.connect({ env: hub.env, kubeconfig: hub.kubeconfig });
    stack.add({ stop: () => rollouts.close() });
    await rollouts.fleets.start(fleetManifest(FLEET, { image: { ref: image.ref }, clusters, stages: STAGES }));
    const problems = [
      ...(await promote(rollouts.fleets, west)),
      ...nodes.flatMap(({ name, bootedDigest }) => (bootedDigest === image.digest ? [] : `${name} has the old image`)),
      ...nodes.flatMap(({ name, reboots }) => (reboots > 1 ? `${name} rebooted ${reboots} times` : [])),
    ];
    if (problems.length > 0) throw new Error(`The demo failed: ${listSome(problems)}.`);
    console.log(`\nAll ${nodes.length} nodes of the three clusters run the new image. Each rebooted once.`);
  } finally {
    await stack.stop();
  }
}

/** Takes `west` offline during the canary, and brings it back once the promotion has ended. Returns what went wrong. */
async function promote(fleets: Fleets, { sandbox: { apiServer } }: Installation): Promise<string[]> {
  const progress = openFleetProgress();
  let west: 'online' | 'offline' | 'back' = 'online';
  let last: FleetStatus | undefined;
  try {
    for await (const status of fleets.watch(FLEET, { signal: AbortSignal.timeout(TIME_LIMIT_MS) })) {
      progress.update((last = status));
      if (status.phase === 'Halted') break;
      if (west === 'online' && status.counts.Rolling) {
        west = 'offline';
        await apiServer.kill();
        progress.note('>>> Killed the API server of west. The promotion goes on without it.');
      } else if (west === 'offline' && status.summary) {
        west = 'back';
        progress.note('>>> The promotion has ended. Starting the API server of west, which then catches up.');
        await apiServer.start();
      }
    }
  } finally {
    progress.end();
  }
  if (last?.phase !== 'Succeeded' || last.summary?.behind.length) return [`the promotion is ${last?.phase}`];
  return west === 'back' ? [] : ['west was never offline'];
}
