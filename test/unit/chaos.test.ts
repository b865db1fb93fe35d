import { expect, test } from 'vitest';
import { CALL_FAULTS } from '../../bench/chaos/pool-faults.js';
import { cuesOf, POOL_FAULT_NAMES } from '../../bench/chaos/script.js';
import { SHARED_FAULT_NAMES } from '../../bench/chaos/shared-faults.js';
import { weatherOf } from '../../bench/chaos/weather.js';

const scripts = Array.from({ length: 200 }, (_, index) => cuesOf(index + 1));

test('in 200 seeds every fault of a pool is due alone', () => {
  const alone = scripts.flatMap((cues) => (cues.length === 1 ? cues[0].fault : []));
  expect(new Set(alone)).toEqual(new Set(POOL_FAULT_NAMES));
});

test('no fault of a call is aimed at the boot, which is no call', () => {
  expect(scripts.flat().filter(({ fault, moment }) => fault in CALL_FAULTS && moment === 'boot')).toEqual([]);
});

test('five waves begin with every shared fault between them, and a calm ends each track', async () => {
  const faults = [];
  for (const wave of [1, 2, 3, 4, 5]) {
    for (const index of weatherOf(wave, AbortSignal.abort()).keys()) {
      const calm = new AbortController();
      for await (const fault of weatherOf(wave, calm.signal)[index]) {
        faults.push(fault);
        calm.abort();
      }
    }
  }
  expect(new Set(faults)).toEqual(new Set(SHARED_FAULT_NAMES));
});
