import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatReference, InvalidReference, normalizeReference, parseReference } from '../../model/image/reference.js';

const DIGEST = `sha256:${'a'.repeat(64)}`;
const seeded = { seed: 1, numRuns: 500 };

test.each([
  ['fedora', 'docker.io/library/fedora'],
  ['acme/os:1', 'docker.io/acme/os:1'],
  ['index.docker.io/fedora', 'docker.io/library/fedora'],
  ['docker.io/fedora', 'docker.io/library/fedora'],
  ['localhost:5000', 'docker.io/library/localhost:5000'],
])('the short name %s is refused, with %s offered', (short, full) => {
  expect(formatReference(normalizeReference(short))).toBe(full);
  expect(() => parseReference(short)).toThrow(`such as ${full}`);
});

test.each([
  ['quay.io/Acme/os', 'lower case'],
  ['quay.io/a___b', 'each part'],
  ['quay.io//os', 'each part'],
  ['quay.io/os:', 'the tag'],
  ['quay.io/os:-1', 'the tag'],
  ['quay.io/os@sha256:abc', 'the digest'],
  [`quay.io/os@sha256:${'A'.repeat(64)}`, 'the digest'],
  [`quay.io/${'a'.repeat(256)}`, 'at most 255'],
  ['-quay.io/os', 'the registry'],
  ['https://quay.io/os', 'no scheme'],
  [DIGEST, 'only a digest'],
  ['a'.repeat(64), 'only a digest'],
  [' ', 'must name an image'],
])('%s is refused: %s', (text, problem) => {
  expect(() => parseReference(text)).toThrow(problem);
});

test('a password in a reference is not repeated', () => {
  expect(() => parseReference('me:hunter2@quay.io/os')).toThrow(/^(?!.*hunter2)/);
});

test('a reference built from valid parts is taken apart into the same', () => {
  const parts = fc.record(
    {
      registry: fc.constantFrom('quay.io', 'localhost', 'localhost:5000', '[::1]:5000', '10.0.0.1', 'Registry'),
      path: fc.stringMatching(/^[a-z0-9]{1,5}((\.|_|__|-{1,3}|\/)[a-z0-9]{1,5}){0,4}$/),
      tag: fc.stringMatching(/^\w[\w.-]{0,127}$/),
      digest: fc.stringMatching(/^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$/),
    },
    { requiredKeys: ['registry', 'path'] },
  );
  fc.assert(
    fc.property(parts, fc.constantFrom('', 'docker://'), (given, prefix) => {
      const expected = { ...given, repository: `${given.registry}/${given.path}` };
      expect(parseReference(prefix + formatReference(expected))).toEqual(expected);
    }),
    seeded,
  );
});

test('any text is refused, or normalised to something that is accepted unchanged', () => {
  const unit = fc.constantFrom('a', 'a', 'b1', 'Z', '.', '/', '/', ':', '@', '_', '-', ' ', 'é', 'docker.io', DIGEST);
  fc.assert(
    fc.property(fc.string({ unit, maxLength: 6 }), (text) => {
      let reference;
      try {
        reference = normalizeReference(text);
      } catch (error) {
        return error instanceof InvalidReference;
      }
      expect(parseReference(formatReference(reference))).toEqual(reference);
    }),
    { ...seeded, numRuns: 3000 },
  );
});
