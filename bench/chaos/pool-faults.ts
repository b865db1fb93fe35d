import { setTimeout as sleep } from 'node:timers/promises';
import { paths } from '../../adapters/kube/paths.js';
import type { RawNode } from '../../adapters/kube/views.js';
import { nodeWorkflowId } from '../../model/api/names.js';
import type { SimulatedNode } from '../../sandbox/fleet.js';
import { waitFor } from '../../sandbox/wait.js';
import { ADMISSION_FAULTS } from './admission-faults.js';
import type { SeededRandom } from './random.js';
import type { Operator } from './operator.js';
import type { ChaosPool } from './pool.js';

export interface FaultContext {
  pool: ChaosPool;
  operator: Operator;
  random: SeededRandom;
  /** The node that reached the fault point. */
  node: string;
  /** Aborted when the rollout is over. */
  done: AbortSignal;
  /** Call once the fault has really happened, and not if it found nothing to hit. */
  record: (detail?: string) => void;
}

export type PoolFault = (context: FaultContext) => Promise<void>;

const MIN_MEMBERS = 3;
/** A host comes back after this long, as the operator repairs none that was skipped or whose rollout ended. */
const LONGEST_ABSENCE_MS = 25_000;

const randomDelay = (random: SeededRandom): Promise<void> => sleep(random.between(500, 4_000));

function onMachine(fault: (machine: SimulatedNode, context: FaultContext) => Promise<void>): PoolFault {
  return async (context) => {
    const machine = context.pool.machine(context.node);
    if (machine) await fault(machine, context);
  };
}

/** Half of the time, hits a random node instead of the one that reached the fault point. */
function anywhere(fault: PoolFault): PoolFault {
  return (context) =>
    fault({ ...context, node: context.random.oneIn(2) ? context.node : context.random.pick(context.pool.names) });
}

function byOperator(act: (context: FaultContext) => Promise<boolean>): PoolFault {
  return async (context) => {
    const atMs = Date.now();
    if (await context.operator.serially(() => act(context))) context.record(`begun ${Date.now() - atMs} ms earlier`);
  };
}

/** Resolves with whether the host went down before the rollout was over. */
export async function nextShutdown(machine: SimulatedNode, { pool, done }: FaultContext): Promise<boolean> {
  const { reboots } = machine;
  while (machine.reboots === reboots && !done.aborted && pool.machine(machine.name) === machine) await sleep(50);
  return machine.reboots > reboots;
}

async function replace({ pool, node }: FaultContext): Promise<void> {
  pool.touched.add(node);
  await pool.removeNode(node);
  await pool.addNode(node);
  pool.members.add(node);
  pool.changedAtMs = Date.now();
}

async function isCordoned({ pool: { env }, node }: FaultContext): Promise<boolean> {
  return (await env.find<RawNode>(paths.nodes(node)))?.spec?.unschedulable === true;
}

async function uncordon({ pool, node }: FaultContext): Promise<boolean> {
  pool.touched.add(node);
  await pool.referee.note({ kind: 'uncordon', node });
  return pool.patchNode(node, { spec: { unschedulable: null } });
}

const NODE_FAULTS: Record<string, PoolFault> = {
  'node deleted': onMachine(async (_, { pool, node, record }) => {
    if (pool.members.size < MIN_MEMBERS) return;
    pool.members.delete(node);
    record(node);
    await pool.removeNode(node);
    await pool.shrinkPinnedWorkloads();
  }),
  'node replaced': onMachine(async (_, context) => {
    context.record(context.node);
    await replace(context);
  }),
  'node relabelled': onMachine(async (machine, { pool, node, random, record }) => {
    if (pool.members.size < MIN_MEMBERS || !pool.members.delete(node)) return;
    if (await pool.patchNode(node, { metadata: { labels: { pool: null } } })) record(node);
    pool.changedAtMs = Date.now();
    if (random.oneIn(2)) return;
    await randomDelay(random);
    if (pool.machine(node) !== machine) return;
    if (await pool.patchNode(node, { metadata: { labels: { pool: pool.name } } })) pool.members.add(node);
    pool.changedAtMs = Date.now();
  }),
  'cordoned by an admin': anywhere(async (context) => {
    const { pool, node } = context;
    if ((await isCordoned(context)) || !(await pool.patchNode(node, { spec: { unschedulable: true } }))) return;
    context.record(node);
    await randomDelay(context.random);
    await uncordon(context);
  }),
  'uncordoned by an admin': async (context) => {
    if ((await isCordoned(context)) && (await uncordon(context))) context.record(context.node);
  },
  'node NotReady': anywhere(
    onMachine(async (machine, { random, record }) => {
      await machine.setReady(false);
      record(machine.name);
      await randomDelay(random);
      await machine.setReady(true);
    }),
  ),
  'annotations wiped': async ({ pool, node, record }) => {
    const found = await pool.env.find<RawNode>(paths.nodes(node));
    if (found?.metadata.annotations && (await pool.patchNode(node, { metadata: { annotations: null } }))) record(node);
  },
  'BootcNode deleted': async ({ pool, node, record }) => {
    const { env } = pool;
    if (!(await env.find(paths.bootcNodes(node)))) return;
    await env.retry(() => env.kube.delete(paths.bootcNodes(node)));
    pool.changedAtMs = Date.now();
    record(node);
  },
};

const HOST_FAULTS: Record<string, PoolFault> = {
  'daemon silent': onMachine(async (machine, { random, record }) => {
    machine.pauseDaemon();
    record(machine.name);
    await randomDelay(random);
    machine.resumeDaemon();
  }),
  'daemon slow': async ({ pool, node, random, record }) => {
    let slowed = 0;
    pool.commandDelays.set(node, () => sleep(600, slowed++));
    await randomDelay(random);
    pool.commandDelays.delete(node);
    if (slowed > 0) record(node);
  },
  'daemon stale': onMachine(async (machine, { random, record }) => {
    const catchUp = machine.host.stallWatch();
    await randomDelay(random);
    if (catchUp()) record(machine.name);
  }),
  'host never returns': onMachine(async (machine, context) => {
    machine.neverReturn();
    if (await nextShutdown(machine, context)) context.record(machine.name);
    const untilMs = Date.now() + LONGEST_ABSENCE_MS;
    await waitFor(() => !machine.host.faults.neverReturn || context.done.aborted || Date.now() > untilMs);
    if (context.pool.machine(machine.name) === machine) machine.bringBack();
  }),
  'host returns on the old image': onMachine(async (machine, context) => {
    const before = machine.bootedDigest;
    machine.comeBackOnOldImage();
    if ((await nextShutdown(machine, context)) && machine.bootedDigest === before) context.record(machine.name);
    machine.comeBackOnOldImage(false);
  }),
  'host reboots by itself': anywhere(
    onMachine(async (machine, context) => {
      if (machine.host.machine.power !== 'running') return;
      context.pool.ownReboots.push(machine.name);
      machine.reboot();
      if (await nextShutdown(machine, context)) context.record(machine.name);
    }),
  ),
  'bad boot, then auto-repair': onMachine(async (machine, context) => {
    machine.neverReturn();
    if (!(await nextShutdown(machine, context))) return machine.bringBack();
    await randomDelay(context.random);
    if (context.pool.machine(machine.name) !== machine) return;
    context.record(machine.name);
    await replace(context);
  }),
};

const WRONG_SIGNALS: [name: string, payload: unknown][] = [
  ['pause', 'now'],
  ['rollback', { by: 7 }],
  ['retryNode', {}],
  ['skipNode', { node: 'constructor' }],
  ['approve', { batch: -1 }],
  ['expedite', { until: 'tomorrow' }],
  ['report', null],
  ['report', { node: 7 }],
  ['explode', [1, 2]],
];

const OPERATOR_FAULTS: Record<string, PoolFault> = {
  'pause and resume': byOperator(({ operator, random }) => operator.pauseFor(random.between(500, 2_000))),
  'new image': byOperator(({ operator }) => operator.changeImage()),
  rollback: byOperator(({ operator }) => operator.rollBack()),
  'requests in quick succession': byOperator(async ({ operator, random }) => {
    const requests = [() => operator.pauseFor(0), () => operator.changeImage(), () => operator.rollBack()];
    for (let left = random.between(2, 4); left > 0; left--) if (!(await random.pick(requests)())) return false;
    return random.oneIn(2) || operator.end('cancel');
  }),
  'signal sent twice': byOperator(({ operator, random }) =>
    random.oneIn(4) ? operator.rollBack(2) : operator.pauseFor(500, 2),
  ),
  'signal with a wrong payload': byOperator(({ operator, random }) => operator.signal(...random.pick(WRONG_SIGNALS))),
  'parent cancelled': byOperator(({ operator }) => operator.end('cancel')),
  'parent terminated': byOperator(({ operator }) => operator.end('terminate')),
  'child cancelled': async ({ operator, node, record }) => {
    if (await operator.end('cancel', nodeWorkflowId(node))) record(node);
  },
  'child terminated': async ({ operator, node, record }) => {
    if (await operator.end('terminate', nodeWorkflowId(node))) record(node);
  },
  'parent reset': byOperator(({ operator }) => operator.reset()),
  'child reset': async ({ operator, node, record }) => {
    if (await operator.reset(nodeWorkflowId(node))) record(node);
  },
};

export const POOL_FAULTS = { ...NODE_FAULTS, ...HOST_FAULTS, ...OPERATOR_FAULTS, ...ADMISSION_FAULTS };

/** These faults hit the API call itself. */
export const CALL_FAULTS = {
  'API answers 429': { refuse: 429 },
  'API answers 500': { refuse: 500 },
  'reply lost': { loseReply: true },
};
