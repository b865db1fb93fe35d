import { expect, test } from 'vitest';
import { CALL_FAULTS } from '../../bench/chaos/pool-faults.js';
import { scheduleOf, POOL_FAULT_NAMES } from '../../bench/chaos/fault-injector.js';
import { FLAWS, judgesImage, scenarioOf } from '../../bench/chaos/images/scenario.js';
import { SHARED_FAULT_NAMES, sharedFaultsOf } from '../../bench/chaos/shared-faults.js';

const seeds = Array.from({ length: 200 }, (_, index) => index + 1);
const schedules = seeds.filter((seed) => !judgesImage(seed)).map(scheduleOf);
const scenarios = seeds.filter(judgesImage).map(scenarioOf);

test('in 200 seeds every fault of a pool is due alone', () => {
  const alone = schedules.flatMap((schedule) => (schedule.length === 1 ? schedule[0].fault : []));
  expect(new Set(alone)).toEqual(new Set(POOL_FAULT_NAMES));
});

test.each([undefined, ...FLAWS])('in 200 seeds the flaw %s meets both kinds of owner and of onFailure', (flaw) => {
  const own = scenarios.filter((scenario) => scenario.flaw === flaw);
  expect(new Set(own.map(({ isResource }) => isResource))).toEqual(new Set([true, false]));
  expect(new Set(own.map(({ settings }) => settings.checked.onFailure))).toEqual(new Set(['Halt', 'Rollback']));
});

test('in 200 seeds every imitation of a bad image meets a good one that would be rolled back', () => {
  const exposed = scenarios.filter(({ flaw, settings }) => !flaw && settings.checked.onFailure === 'Rollback');
  for (const key of ['hasBrokenApp', 'hasAutoscaler', 'hasAnalysis'])
    expect(exposed.map((each) => each[key])).toContain(true);
  expect(exposed.map(({ hooks }) => hooks)).toContain('Halt');
  expect(exposed.flatMap(({ schedule }) => schedule.map(({ fault }) => fault))).toEqual(
    expect.arrayContaining(['preemption', 'updated node blips', 'rebooting Node deleted, and registers again']),
  );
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
