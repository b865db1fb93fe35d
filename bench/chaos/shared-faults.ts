import { setTimeout as sleep } from 'node:timers/promises';
import { SLOTS_WORKFLOW_ID } from '../../model/api/names.js';
import { resetWorkflow } from '../../sandbox/reset.js';
import type { Server } from '../../sandbox/server.js';
import type { Interceptor, ChaosEnvironment, ProxiedWorker } from './environment.js';
import { SeededRandom } from './random.js';
import { CALL_POINTS, type FaultPoint } from './fault-points.js';
import type { OpenWatch } from './proxy.js';

/** The faults of processes and servers. They hit every pool of a wave, and each counts once. */

/** Longer than an activity's heartbeat timeout, so that its attempt is stale when the worker wakes. */
const FREEZE_MS = 15_000;
const CALL_WAIT_MS = 6_000;
const STORM_MS = 3_000;
const TEMPORAL_TIMEOUT_MS = 15_000;

interface SharedContext {
  env: ChaosEnvironment;
  random: SeededRandom;
  /** The worker whose call is being held. */
  proxied: ProxiedWorker;
  release: () => void;
  record: (detail?: string) => void;
}

function restart(serverOf: (env: ChaosEnvironment) => Server): (context: SharedContext) => Promise<void> {
  return async ({ env, random, release, record }) => {
    await serverOf(env).kill();
    record();
    release();
    await sleep(random.between(0, 2_000));
    await serverOf(env).start();
  };
}

function onWatch(disrupt: (watch: OpenWatch) => void): (context: SharedContext) => Promise<void> {
  return ({ proxied, random, record }) => {
    const resource = random.pick(['nodes', 'bootcnodes', 'pods', 'poddisruptionbudgets']);
    const watch = [...proxied.proxy.watches].find((each) => each.resource === resource);
    if (watch) {
      disrupt(watch);
      record(resource);
    }
    return Promise.resolve();
  };
}

function onSlots(how: 'terminate' | 'reset'): (context: SharedContext) => Promise<void> {
  return async ({ env, random, record }) => {
    const { temporal } = env.services;
    const handle = temporal.workflow.getHandle(SLOTS_WORKFLOW_ID);
    const disturb = async (): Promise<void> => {
      if ((await handle.describe()).status.name !== 'RUNNING') return;
      if (how === 'terminate') await handle.terminate();
      else await resetWorkflow(temporal, SLOTS_WORKFLOW_ID, (tasks) => random.between(0, tasks - 1));
      record();
    };
    // Temporal may be down, or refuse to reset the workflow at that task. The fault then does not count.
    await temporal.withDeadline(Date.now() + TEMPORAL_TIMEOUT_MS, disturb).catch(() => undefined);
  };
}

async function kill(proxiedWorkers: ProxiedWorker[], { release, record }: SharedContext): Promise<void> {
  await Promise.all(proxiedWorkers.map(({ worker }) => worker.kill()));
  record();
  release();
  await Promise.all(proxiedWorkers.map((proxied) => proxied.restart()));
}

const SHARED_FAULTS = {
  'worker killed': (context: SharedContext) => kill([context.proxied], context),
  'all workers killed': (context: SharedContext) => kill(context.env.proxiedWorkers, context),
  // The call is held until it wakes, as if it had been frozen after its last check and before its write.
  'worker frozen': async ({ proxied: { worker }, record }: SharedContext) => {
    await worker.kill('SIGSTOP');
    record();
    await sleep(FREEZE_MS);
    await worker.kill('SIGCONT');
  },
  'Temporal killed': restart((env) => env.services.sandbox.temporal),
  'API server killed': async (context: SharedContext) => {
    const { apiServer, controllerManager, scheduler } = context.env.services.sandbox;
    await restart(() => apiServer)(context);
    // Real ones lose their leases and restart. These hold none, and would back off for longer with each outage.
    await Promise.all([controllerManager, scheduler].map((server) => server.kill().then(() => server.start())));
  },
  'storm of 429s and 500s': async ({ env, random, release, record }: SharedContext) => {
    let refused = 0;
    const storm: Interceptor = () => (random.oneIn(2) ? { refuse: refused++ % 2 ? 429 : 500 } : undefined);
    env.interceptors.add(storm);
    release();
    await sleep(STORM_MS);
    env.interceptors.delete(storm);
    if (refused > 0) record(`${refused} calls`);
  },
  'cluster/slots terminated': onSlots('terminate'),
  'cluster/slots reset': onSlots('reset'),
  'watch goes silent': onWatch((watch) => watch.silence()),
  'watch ends with 410': onWatch((watch) => watch.expire()),
};

/** Shared faults that follow each other. A wave's sequences run concurrently. */
export type FaultSequence = Iterable<SharedFault> | AsyncIterable<SharedFault>;
export type SharedFault = keyof typeof SHARED_FAULTS;
export const SHARED_FAULT_NAMES = Object.keys(SHARED_FAULTS) as SharedFault[];

/** Well short of a seed's deadline. It also keeps a slow wave from drawing ever more faults. */
const LONGEST_SEQUENCE_MS = 150_000;

/** Each sequence cycles through its faults, and rests longer after those that delay the rollouts more. */
const SEQUENCES: { faults: SharedFault[]; restMs: number }[] = [
  { faults: ['worker killed', 'worker frozen', 'all workers killed', 'worker frozen'], restMs: 12_000 },
  { faults: ['API server killed', 'Temporal killed'], restMs: 30_000 },
  { faults: ['storm of 429s and 500s'], restMs: 12_000 },
  { faults: ['watch ends with 410', 'watch goes silent', 'watch ends with 410'], restMs: 0 },
  { faults: ['cluster/slots terminated', 'cluster/slots reset'], restMs: 20_000 },
];

/** The shared faults of a wave, until `stop`. Each wave begins one fault further on. */
export function sharedFaultsOf(wave: number, stop: AbortSignal): FaultSequence[] {
  const untilMs = Date.now() + LONGEST_SEQUENCE_MS;
  return SEQUENCES.map(async function* ({ faults, restMs }) {
    for (let turn = Math.max(0, wave - 1); !stop.aborted && Date.now() < untilMs; turn++) {
      yield faults[turn % faults.length] as SharedFault;
      await sleep(restMs, undefined, { signal: stop }).catch(() => undefined);
    }
  });
}

export async function injectShared(env: ChaosEnvironment, wave: number, sequences: FaultSequence[]): Promise<void> {
  const follow = async (sequence: FaultSequence, index: number): Promise<void> => {
    let place = 0;
    for await (const fault of sequence) {
      const random = new SeededRandom(`wave ${wave}/${index}/${place++}`);
      await sleep(random.between(2_000, 8_000));
      // An eviction that is already on its way cannot be fenced, so none is held for a frozen worker.
      const points: readonly FaultPoint[] =
        fault === 'worker frozen' ? ['slot', 'cordon', 'check', 'permit'] : CALL_POINTS;
      const { proxied, point, release } = await holdNextCall(env, random.pick(points), fault === 'worker frozen');
      const record = (detail?: string): void => env.record({ fault, point, detail });
      await SHARED_FAULTS[fault]({ env, random, proxied, release, record }).finally(release);
    }
  };
  await Promise.all(sequences.map(follow));
}

/** Holds the next call at this point, before or after the API server has it. Gives up after `CALL_WAIT_MS`. */
async function holdNextCall(
  env: ChaosEnvironment,
  point: FaultPoint,
  isBefore: boolean,
): Promise<{ proxied: ProxiedWorker; point?: FaultPoint; release: () => void }> {
  let release = (): void => undefined;
  const released = new Promise<void>((resolve) => (release = resolve));
  let interceptor: Interceptor = () => undefined;
  const caught = new Promise<number>((resolve) => {
    interceptor = (call, proxied) => {
      if (call?.point !== point) return undefined;
      // A call that the API server refuses never reaches `after`, so the interceptor stays until one does.
      const hold = async (): Promise<void> => {
        if (!env.interceptors.delete(interceptor)) return;
        resolve(proxied);
        await released;
      };
      return isBefore ? { before: hold } : { after: hold };
    };
  });
  env.interceptors.add(interceptor);
  const index = await Promise.race([caught, sleep(CALL_WAIT_MS, undefined)]);
  env.interceptors.delete(interceptor);
  const proxied = env.proxiedWorkers[index ?? 0];
  if (!proxied) throw new Error('The environment has no worker.');
  return { proxied, point: index === undefined ? undefined : point, release };
}
