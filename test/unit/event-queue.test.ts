import { expect, test } from 'vitest';
import { EventQueue } from '../../workflows/loop/event-queue.js';

const ENDED = { kind: 'ended', id: 1 };
const UPDATE = { kind: 'update', id: 1 };

function queueOf(...events) {
  const queue = new EventQueue();
  for (const event of events) queue[event === UPDATE ? 'pushRequest' : 'push'](event);
  return queue;
}

test.each([
  [ENDED, UPDATE],
  [UPDATE, ENDED],
])('a decision that missed a request is void, whatever the order: $kind first', (...events) => {
  const queue = queueOf(...events);

  expect(queue.acknowledge(queueOf(ENDED).size)).toBe(false);
  expect([queue.peek(), queue.hasRequest]).toEqual([events, true]);
});

test('a decision that saw every request takes its events, and leaves those that came later', () => {
  const queue = queueOf(UPDATE, ENDED);

  expect(queue.acknowledge(queueOf(UPDATE).size)).toBe(true);
  expect([queue.peek(), queue.hasRequest]).toEqual([[ENDED], false]);
});
