import { setTimeout as sleep } from 'node:timers/promises';
import type { SharedFault, FaultSequence } from './shared-faults.js';

/** Well short of a seed's deadline. It also keeps a slow wave from drawing ever more faults. */
const LONGEST_SEQUENCE_MS = 150_000;

/** Each sequence cycles through its faults, and rests longer after those that delay the rollouts more. */
const SEQUENCES: { faults: SharedFault[]; restMs: number }[] = [
  { faults: ['worker killed', 'worker frozen', 'all workers killed', 'worker frozen'], restMs: 12_000 },
  { faults: ['API server killed', 'Temporal killed'], restMs: 30_000 },
  { faults: ['storm of 429s and 500s'], restMs: 12_000 },
  { faults: ['watch ends with 410', 'watch goes silent', 'watch ends with 410'], restMs: 0 },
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
