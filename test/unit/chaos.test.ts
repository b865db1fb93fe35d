import { expect, test } from 'vitest';
import { CALL_FAULTS } from '../../bench/chaos/pool-faults.js';
import { scheduleOf, POOL_FAULT_NAMES } from '../../bench/chaos/fault-injector.js';
import { SHARED_FAULT_NAMES, sharedFaultsOf } from '../../bench/chaos/shared-faults.js';

const schedules = Array.from({ length: 200 }, (_, index) => scheduleOf(index + 1));

test('in 200 seeds every fault of a pool is due alone', () => {
  const alone = schedules.flatMap((schedule) => (schedule.length === 1 ? schedule[0].fault : []));
  expect(new Set(alone)).toEqual(new Set(POOL_FAULT_NAMES));
});

test('no fault of a call is aimed at the boot, which is no call', () => {
  expect(schedules.flat().filter(({ fault, point }) => fault in CALL_FAULTS && point === 'boot')).toEqual([]);
});

test('five waves begin with every shared fault between them, and a stop ends each sequence', async () => {
  const faults = [];
  for (const wave of [1, 2, 3, 4, 5]) {
    for (const index of sharedFaultsOf(wave, AbortSignal.abort()).keys()) {
      const stop = new AbortController();
      for await (const fault of sharedFaultsOf(wave, stop.signal)[index]) {
        faults.push(fault);
        stop.abort();
      }
    }
  }
  expect(new Set(faults)).toEqual(new Set(SHARED_FAULT_NAMES));
});
