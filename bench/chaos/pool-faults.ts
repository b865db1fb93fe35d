import { setTimeout as sleep } from 'node:timers/promises';
import { paths } from '../../adapters/kube/paths.js';
import type { RawNode } from '../../adapters/kube/views.js';
import type { KubeObject } from '../../model/kube/objects.js';
import { nodeWorkflowId } from '../../model/api/names.js';
import type { SimulatedNode } from '../../sandbox/fleet.js';
import { waitFor } from '../../sandbox/wait.js';
import type { Dice } from './dice.js';
import type { Operator } from './operator.js';
import type { ChaosPool } from './pool.js';

/** The faults that hit one pool. */

export interface Blow {
  pool: ChaosPool;
  operator: Operator;
  dice: Dice;
  /** The node whose moment it is. */
  node: string;
  /** Aborted when the rollout is over. */
  over: AbortSignal;
  /** Call once the fault has really happened, and not if it found nothing to hit. */
  happened: (detail?: string) => void;
}

export type Fault = (blow: Blow) => Promise<void>;

const MIN_MEMBERS = 3;
/** For a host that no status ever names, because its rollout was ended or it was skipped. */
const LONGEST_ABSENCE_MS = 25_000;

const aWhile = (dice: Dice): Promise<void> => sleep(dice.between(500, 4_000));

function onMachine(fault: (machine: SimulatedNode, blow: Blow) => Promise<void>): Fault {
  return async (blow) => {
    const machine = blow.pool.machine(blow.node);
    if (machine) await fault(machine, blow);
  };
}

/** Half of the time, hits another node than the one whose moment it is. */
function anywhere(fault: Fault): Fault {
  return (blow) => fault({ ...blow, node: blow.dice.oneIn(2) ? blow.node : blow.dice.pick(blow.pool.names) });
}

function byOperator(act: (blow: Blow) => Promise<boolean>): Fault {
  return async (blow) => {
    const atMs = Date.now();
    if (await blow.operator.inTurn(() => act(blow))) blow.happened(`begun ${Date.now() - atMs} ms earlier`);
  };
}

/** Arms a host, and resolves with whether it then went down before the rollout was over. */
async function nextShutdown(machine: SimulatedNode, { pool, over }: Blow): Promise<boolean> {
  const { reboots } = machine;
  while (machine.reboots === reboots && !over.aborted && pool.machine(machine.name) === machine) await sleep(50);
  return machine.reboots > reboots;
}

async function replace({ pool, node }: Blow): Promise<void> {
  pool.touched.add(node);
  await pool.removeNode(node);
  await pool.addNode(node);
  pool.members.add(node);
  pool.changedAtMs = Date.now();
}

async function isCordoned({ pool: { arena }, node }: Blow): Promise<boolean> {
  return (await arena.insist(() => arena.kube.find<RawNode>(paths.nodes(node))))?.spec?.unschedulable === true;
}

async function uncordon({ pool, node }: Blow): Promise<boolean> {
  pool.touched.add(node);
  await pool.referee.note({ kind: 'uncordon', node });
  return pool.patchNode(node, { spec: { unschedulable: null } });
}

const NODE_FAULTS: Record<string, Fault> = {
  'node deleted': onMachine(async (_, { pool, node, happened }) => {
    if (pool.members.size < MIN_MEMBERS) return;
    pool.members.delete(node);
    happened(node);
    await pool.removeNode(node);
  }),
  'node replaced': onMachine(async (_, blow) => {
    blow.happened(blow.node);
    await replace(blow);
  }),
  'node relabelled': onMachine(async (machine, { pool, node, dice, happened }) => {
    if (pool.members.size < MIN_MEMBERS || !pool.members.delete(node)) return;
    if (await pool.patchNode(node, { metadata: { labels: { pool: null } } })) happened(node);
    pool.changedAtMs = Date.now();
    if (dice.oneIn(2)) return;
    await aWhile(dice);
    if (pool.machine(node) !== machine) return;
    if (await pool.patchNode(node, { metadata: { labels: { pool: pool.name } } })) pool.members.add(node);
    pool.changedAtMs = Date.now();
  }),
  'cordoned by an admin': anywhere(async (blow) => {
    const { pool, node } = blow;
    if ((await isCordoned(blow)) || !(await pool.patchNode(node, { spec: { unschedulable: true } }))) return;
    blow.happened(node);
    await aWhile(blow.dice);
    await uncordon(blow);
  }),
  'uncordoned by an admin': async (blow) => {
    if ((await isCordoned(blow)) && (await uncordon(blow))) blow.happened(blow.node);
  },
  'node NotReady': anywhere(
    onMachine(async (machine, { dice, happened }) => {
      await machine.setReady(false);
      happened(machine.name);
      await aWhile(dice);
      await machine.setReady(true);
    }),
  ),
  'annotations wiped': async ({ pool, node, happened }) => {
    const { arena } = pool;
    const found = await arena.insist(() => arena.kube.find<KubeObject>(paths.nodes(node)));
    if (found?.metadata.annotations && (await pool.patchNode(node, { metadata: { annotations: null } })))
      happened(node);
  },
  'BootcNode deleted': async ({ pool, node, happened }) => {
    const { arena } = pool;
    if (!(await arena.insist(() => arena.kube.find(paths.bootcNodes(node))))) return;
    await arena.insist(() => arena.kube.delete(paths.bootcNodes(node)));
    pool.changedAtMs = Date.now();
    happened(node);
  },
};

const HOST_FAULTS: Record<string, Fault> = {
  'daemon silent': onMachine(async (machine, { dice, happened }) => {
    machine.pauseDaemon();
    happened(machine.name);
    await aWhile(dice);
    machine.resumeDaemon();
  }),
  'daemon slow': async ({ pool, node, dice, happened }) => {
    let slowed = 0;
    pool.commandDelays.set(node, () => sleep(600, slowed++));
    await aWhile(dice);
    pool.commandDelays.delete(node);
    if (slowed > 0) happened(node);
  },
  'daemon stale': onMachine(async (machine, { dice, happened }) => {
    const catchUp = machine.host.stallWatch();
    await aWhile(dice);
    if (catchUp()) happened(machine.name);
  }),
  'host never returns': onMachine(async (machine, blow) => {
    machine.neverReturn();
    if (await nextShutdown(machine, blow)) blow.happened(machine.name);
    const untilMs = Date.now() + LONGEST_ABSENCE_MS;
    await waitFor(() => !machine.host.faults.neverReturn || blow.over.aborted || Date.now() > untilMs);
    if (blow.pool.machine(machine.name) === machine) machine.bringBack();
  }),
  'host returns on the old image': onMachine(async (machine, blow) => {
    const before = machine.bootedDigest;
    machine.comeBackOnOldImage();
    if ((await nextShutdown(machine, blow)) && machine.bootedDigest === before) blow.happened(machine.name);
    machine.comeBackOnOldImage(false);
  }),
  'host reboots by itself': anywhere(
    onMachine(async (machine, blow) => {
      if (machine.host.machine.power !== 'running') return;
      blow.pool.ownReboots.push(machine.name);
      machine.reboot();
      if (await nextShutdown(machine, blow)) blow.happened(machine.name);
    }),
  ),
  'bad boot, then auto-repair': onMachine(async (machine, blow) => {
    machine.neverReturn();
    if (!(await nextShutdown(machine, blow))) return machine.bringBack();
    await aWhile(blow.dice);
    if (blow.pool.machine(machine.name) !== machine) return;
    blow.happened(machine.name);
    await replace(blow);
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

const OPERATOR_FAULTS: Record<string, Fault> = {
  'pause and resume': byOperator(({ operator, dice }) => operator.pauseFor(dice.between(500, 2_000))),
  'new image': byOperator(({ operator }) => operator.changeImage()),
  rollback: byOperator(({ operator }) => operator.rollBack()),
  'requests in quick succession': byOperator(async ({ operator, dice }) => {
    const requests = [() => operator.pauseFor(0), () => operator.changeImage(), () => operator.rollBack()];
    for (let left = dice.between(2, 4); left > 0; left--) if (!(await dice.pick(requests)())) return false;
    return dice.oneIn(2) || operator.end('cancel');
  }),
  'signal sent twice': byOperator(({ operator, dice }) =>
    dice.oneIn(4) ? operator.rollBack(2) : operator.pauseFor(500, 2),
  ),
  'signal with a wrong payload': byOperator(({ operator, dice }) => operator.signal(...dice.pick(WRONG_SIGNALS))),
  'parent cancelled': byOperator(({ operator }) => operator.end('cancel')),
  'parent terminated': byOperator(({ operator }) => operator.end('terminate')),
  'child cancelled': async ({ operator, node, happened }) => {
    if (await operator.end('cancel', nodeWorkflowId(node))) happened(node);
  },
  'child terminated': async ({ operator, node, happened }) => {
    if (await operator.end('terminate', nodeWorkflowId(node))) happened(node);
  },
};

export const POOL_FAULTS = { ...NODE_FAULTS, ...HOST_FAULTS, ...OPERATOR_FAULTS };

/** These hit the very call that makes the moment. */
export const CALL_FAULTS = {
  'API answers 429': { refuse: 429 },
  'API answers 500': { refuse: 500 },
  'reply lost': { loseReply: true },
};
