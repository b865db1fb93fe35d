import { expect, test } from 'vitest';
import { SlotProfiler } from '../../bench/speed/slot-profile.js';

function update(profiler, node, [cordon, drain, permit, reboot, uncordon]) {
  profiler.cordoned(node, cordon * 1000);
  for (const [step, second] of Object.entries({ drain, permit, reboot })) profiler.reached(node, step, second * 1000);
  profiler.uncordoned(node, uncordon * 1000);
}

test("divides a rollout's time among what the mean slot was doing", () => {
  const profiler = new SlotProfiler();
  update(profiler, 'a', [101, 102, 103, 108, 109]);
  update(profiler, 'b', [103, 105, 105, 110, 112]);
  update(profiler, 'c', [113, 114, 115, 120, 121]);
  expect(profiler.profile(2, 100_000, 122_000)).toEqual({
    'empty at the start': 2,
    drain: 2,
    permit: 1,
    reboot: 7.5,
    verify: 2,
    'empty between nodes': 2,
    'empty at the end': 5.5,
  });
});

test('counts nothing for a node that is not cordoned', () => {
  const profiler = new SlotProfiler();
  profiler.reached('a', 'drain', 500);
  update(profiler, 'a', [1, 2, 2, 7, 8]);
  profiler.reached('a', 'drain', 9_000);
  expect(profiler.profile(1, 0, 10_000).drain).toBe(1);
});
