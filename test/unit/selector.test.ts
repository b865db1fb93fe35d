import fc from 'fast-check';
import { expect, test } from 'vitest';
import { selectorSchema } from '../../model/api/schema/selector.js';
import { describeSelector, matches } from '../../model/kube/selector.js';

const seeded = { seed: 1, numRuns: 500 };
const key = fc.constantFrom('a', 'example.com/b', 'constructor', 'toString');
const value = fc.constantFrom('', 'x', 'y');
const labels = fc.dictionary(key, value, { noNullPrototype: true });
const requirement = fc.oneof(
  fc.record({ key, operator: fc.constantFrom('In', 'NotIn'), values: fc.array(value, { minLength: 1 }) }),
  fc.record({ key, operator: fc.constantFrom('Exists', 'DoesNotExist') }),
);
const only = (...matchExpressions) => ({ matchExpressions });

test('no selector matches nothing, and an empty one everything', () => {
  expect([undefined, null, {}, only()].map((selector) => matches(selector, { a: 'x' }))).toEqual([
    false,
    false,
    true,
    true,
  ]);
});

test.each([
  ['In', ['x'], [false, false, true]],
  ['NotIn', ['x'], [true, true, false]],
  ['Exists', undefined, [false, true, true]],
  ['DoesNotExist', undefined, [true, false, false]],
])('%s on an absent, an empty and a listed label', (operator, values, expected) => {
  const selector = only({ key: 'constructor', operator, values });
  expect([{}, { constructor: '' }, { constructor: 'x' }].map((given) => matches(selector, given))).toEqual(expected);
});

test('a selector passes validation unchanged, and matches when each of its parts does', () => {
  fc.assert(
    fc.property(labels, fc.array(requirement, { maxLength: 2 }), labels, (matchLabels, matchExpressions, given) => {
      const selector = { matchLabels, matchExpressions };
      expect(JSON.stringify(selectorSchema().parse(selector))).toBe(JSON.stringify(selector));
      const pairs = Object.entries(matchLabels).map(([key, value]) => ({ key, operator: 'In', values: [value] }));
      const each = [...pairs, ...matchExpressions].every((part) => matches(only(part), given));
      expect(matches(selector, given)).toBe(each);
    }),
    seeded,
  );
});

test('each operator is the opposite of its pair', () => {
  const opposite = { In: 'NotIn', NotIn: 'In', Exists: 'DoesNotExist', DoesNotExist: 'Exists' };
  fc.assert(
    fc.property(requirement, labels, (part, given) => {
      return matches(only(part), given) !== matches(only({ ...part, operator: opposite[part.operator] }), given);
    }),
    seeded,
  );
});

test.each([
  only({ key: 'a', operator: 'Gt', values: ['1'] }),
  only({ key: 'a', operator: 'In', values: [] }),
  only({ key: 'a', operator: 'Exists', values: ['x'] }),
  ...['', 'a/b/c', '/a', 'A.io/b', '-a', 'a'.repeat(64), `${'a'.repeat(254)}/b`].map((bad) => ({
    matchLabels: { [bad]: 'x' },
  })),
  ...['a b', 'a/b', 'a'.repeat(64), null, true].map((bad) => ({ matchLabels: { a: bad } })),
  { matchLabels: null },
  { role: 'worker' },
])('%j is refused', (selector) => expect(selectorSchema().safeParse(selector).success).toBe(false));

test('a selector reads as kubectl takes it', () => {
  const selector = {
    matchLabels: { a: 'x' },
    ...only({ key: 'b', operator: 'NotIn', values: ['x', 'y'] }, { key: 'c', operator: 'DoesNotExist' }),
  };
  expect(describeSelector(selector)).toBe('a=x,b notin (x,y),!c');
});
