import { setTimeout as sleep } from 'node:timers/promises';
import type { Server } from '../../sandbox/server.js';
import type { Ambush, Arena, Seat } from './arena.js';
import { Dice } from './dice.js';
import { CALL_MOMENTS, type Moment } from './moments.js';
import type { OpenWatch } from './proxy.js';

/** The faults of processes and servers. They hit every pool of a wave, and each counts once. */

/** Longer than an activity's heartbeat timeout, so that its attempt is stale when the worker wakes. */
const FREEZE_MS = 12_000;
const AIM_PATIENCE_MS = 6_000;
const STORM_MS = 3_000;

interface Blow {
  arena: Arena;
  dice: Dice;
  /** The worker whose call made the moment. */
  seat: Seat;
  /** Lets that call go on. */
  release: () => void;
  happened: (detail?: string) => void;
}

function restart(serverOf: (arena: Arena) => Server): (blow: Blow) => Promise<void> {
  return async ({ arena, dice, release, happened }) => {
    await serverOf(arena).kill();
    happened();
    release();
    await sleep(dice.between(0, 2_000));
    await serverOf(arena).start();
  };
}

function onWatch(spoil: (watch: OpenWatch) => void): (blow: Blow) => Promise<void> {
  return ({ seat, dice, happened }) => {
    const resource = dice.pick(['nodes', 'bootcnodes', 'pods', 'poddisruptionbudgets']);
    const watch = [...seat.proxy.watches].find((each) => each.resource === resource);
    if (watch) {
      spoil(watch);
      happened(resource);
    }
    return Promise.resolve();
  };
}

async function kill(seats: Seat[], { release, happened }: Blow): Promise<void> {
  await Promise.all(seats.map(({ worker }) => worker.kill()));
  happened();
  release();
  await Promise.all(seats.map((seat) => seat.restart()));
}

const SHARED_FAULTS = {
  'worker killed': (blow: Blow) => kill([blow.seat], blow),
  'all workers killed': (blow: Blow) => kill(blow.arena.seats, blow),
  // The call is held until it wakes, as if it had been frozen after its last check and before its write.
  'worker frozen': async ({ seat: { worker }, happened }: Blow) => {
    await worker.kill('SIGSTOP');
    happened();
    await sleep(FREEZE_MS);
    await worker.kill('SIGCONT');
  },
  'Temporal killed': restart((arena) => arena.parts.sandbox.temporal),
  'API server killed': async (blow: Blow) => {
    const { apiServer, controllerManager, scheduler } = blow.arena.parts.sandbox;
    await restart(() => apiServer)(blow);
    // Real ones lose their leases and restart. These hold none, and would back off for longer with each outage.
    await Promise.all([controllerManager, scheduler].map((server) => server.kill().then(() => server.start())));
  },
  'storm of 429s and 500s': async ({ arena, dice, release, happened }: Blow) => {
    let refused = 0;
    const storm: Ambush = () => (dice.oneIn(2) ? { refuse: refused++ % 2 ? 429 : 500 } : undefined);
    arena.ambushes.add(storm);
    release();
    await sleep(STORM_MS);
    arena.ambushes.delete(storm);
    if (refused > 0) happened(`${refused} calls`);
  },
  'watch goes silent': onWatch((watch) => watch.silence()),
  'watch ends with 410': onWatch((watch) => watch.expire()),
};

/** Shared faults that follow each other. The tracks of a wave overlap. */
export type Track = Iterable<SharedFault> | AsyncIterable<SharedFault>;
export type SharedFault = keyof typeof SHARED_FAULTS;
export const SHARED_FAULT_NAMES = Object.keys(SHARED_FAULTS) as SharedFault[];

export async function unleash(arena: Arena, wave: number, tracks: Track[]): Promise<void> {
  const follow = async (track: Track, index: number): Promise<void> => {
    let place = 0;
    for await (const fault of track) {
      const dice = new Dice(`wave ${wave}/${index}/${place++}`);
      await sleep(dice.between(2_000, 8_000));
      // An eviction that is already on its way cannot be fenced, so none is held for a frozen worker.
      const moments: readonly Moment[] =
        fault === 'worker frozen' ? ['slot', 'cordon', 'check', 'permit'] : CALL_MOMENTS;
      const { seat, moment, release } = await lieInWait(arena, dice.pick(moments), fault === 'worker frozen');
      const happened = (detail?: string): void => arena.record({ fault, moment, detail });
      await SHARED_FAULTS[fault]({ arena, dice, seat, release, happened }).finally(release);
    }
  };
  await Promise.all(tracks.map(follow));
}

/** Holds the next call that makes this moment, before or after the API server has it. It does not wait long for one. */
async function lieInWait(
  arena: Arena,
  moment: Moment,
  isBefore: boolean,
): Promise<{ seat: Seat; moment?: Moment; release: () => void }> {
  let release = (): void => undefined;
  const released = new Promise<void>((resolve) => (release = resolve));
  let ambush: Ambush = () => undefined;
  const caught = new Promise<number>((resolve) => {
    ambush = (aim, seat) => {
      if (aim?.moment !== moment) return undefined;
      // A call that the API server refuses never gets as far as `after`, so the ambush stays until one does.
      const hold = async (): Promise<void> => {
        if (!arena.ambushes.delete(ambush)) return;
        resolve(seat);
        await released;
      };
      return isBefore ? { before: hold } : { after: hold };
    };
  });
  arena.ambushes.add(ambush);
  const index = await Promise.race([caught, sleep(AIM_PATIENCE_MS, undefined)]);
  arena.ambushes.delete(ambush);
  const seat = arena.seats[index ?? 0];
  if (!seat) throw new Error('The arena has no worker.');
  return { seat, moment: index === undefined ? undefined : moment, release };
}
