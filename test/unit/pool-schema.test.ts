import fc from 'fast-check';
import { expect, test } from 'vitest';
import { describeProblems } from '../../model/api/problems.js';
import { parsePool } from '../../model/api/schema/pool.js';
import { EVERY_FIELD, manifestWith } from '../support/manifests.js';

const withRollout = (rollout) => manifestWith({ rollout });
const hook = { type: 'event', name: 'chat', url: 'https://ops.example' };
const query = { name: 'errors', address: 'http://prometheus', query: 'up', max: 1 };

function complaint(input) {
  const parsed = parsePool(input);
  return parsed.ok ? 'accepted' : describeProblems(parsed.problems);
}

test('fills in the defaults', () => {
  const given = { hooks: [hook], analysis: [query], windows: [{ start: '1:00', length: '1h' }], batches: [{}] };
  expect(parsePool(manifestWith({ reboot: { id: 'a' }, rollout: given })).pool).toStrictEqual(
    manifestWith({
      image: { ref: 'quay.io/acme/os:stable', updatePolicy: 'Automatic', requireSignature: false },
      disruption: { rebootPolicy: 'RebootOnly' },
      dependsOn: [],
      reboot: { id: 'a', onlyRequested: false, keepImage: false },
      rollout: {
        maxUnavailable: 1,
        countAsUnavailable: ['NotReady'],
        maxStaging: 50,
        paused: false,
        drainTimeoutSeconds: 0,
        stageTimeoutSeconds: 3600,
        rebootTimeoutSeconds: 1800,
        checkTimeoutSeconds: 600,
        minReadySeconds: 0,
        haltAfterFailures: 2,
        onFailure: 'Halt',
        order: 'Fastest',
        topologyKey: 'topology.kubernetes.io/zone',
        drain: { force: true, deleteEmptyDirData: true, waitForVolumeDetachSeconds: 120, skipPods: [] },
        batches: [{ soakSeconds: 0, hooks: [] }],
        hooks: [{ ...hook, method: 'POST', timeoutSeconds: 10, onFailure: 'Retry' }],
        windows: [{ start: '1:00', length: '1h', timeZone: 'UTC' }],
        freezes: [],
        gates: [],
        blockingPods: [],
        beforeRebootChecks: [],
        afterRebootChecks: [],
        annotationPrefix: 'bootc.dev/',
        analysis: [{ ...query, intervalSeconds: 30 }],
        startupTaint: false,
        rebootOnRequest: false,
      },
    }),
  );
});

test('keeps every field that is given', () => {
  expect(parsePool(EVERY_FIELD).pool).toStrictEqual(EVERY_FIELD);
});

test('takes quoted numbers and booleans, nulls, docker:// and what the API server adds', () => {
  const messy = manifestWith({
    image: { ref: 'docker://quay.io/acme/os:stable', updatePolicy: null },
    pullSecretRef: null,
    rollout: { maxUnavailable: '2', minReadySeconds: '30', paused: 'yes', drain: null, hooks: null },
  });
  const stored = { ...messy, metadata: { name: 'workers', uid: '1', managedFields: [{}] }, status: { nodeCount: 3 } };
  const clean = parsePool(withRollout({ maxUnavailable: 2, minReadySeconds: 30, paused: true }));
  expect(parsePool(stored)).toStrictEqual({ ok: true, pool: clean.pool });
});

test.each([
  ...[-1, 1.5, '2.5%', '5 %', '101%', '', '%', 2 ** 31, true].map((bad) => [
    { maxUnavailable: bad },
    'maxUnavailable: must be a whole number of at least 0, or a percentage from 0% to 100%',
  ]),
  [{ maxStaging: '0%' }, 'maxStaging: must be a whole number of at least 1'],
  [{ maxUnavilable: 1 }, 'maxUnavilable: unknown field; did you mean maxUnavailable?'],
  [{ drainTimeout: null }, 'drainTimeout: unknown field; did you mean drainTimeoutSeconds?'],
  [{ batches: [{ replicas: 1 }] }, 'batches[0].replicas: unknown field; the fields here are size, soakSeconds, hooks'],
  [{ drainTimeoutSeconds: '5m' }, 'drainTimeoutSeconds: must be a number'],
  [{ minReadySeconds: 1.5 }, 'minReadySeconds: must be a whole number'],
  [{ stageTimeoutSeconds: 0 }, 'stageTimeoutSeconds: must be at least 1'],
  [{ paused: 'maybe' }, 'paused: must be true or false'],
  [{ order: 'name' }, 'order: must be one of Fastest, Name, OrderedReady'],
  [{ gates: 'one' }, 'gates: must be a list'],
  [{ gates: [7] }, 'gates[0]: must be text; put it in quotes'],
  [{ gates: ['a\nb'] }, 'gates[0]: must be one line'],
  [{ batches: [{}, {}] }, 'batches[0].size: is required on every batch but the last'],
  [{ batches: [{ hooks: [hook] }] }, 'batches[0].hooks[0].type: must be one of pre-batch-rollout, post-batch-rollout'],
  [{ batches: Array(101).fill({ size: 1 }) }, 'batches: must have at most 100 items'],
  [{ hooks: [hook, hook] }, 'hooks[1].name: is already used'],
  [{ hooks: [{ ...hook, url: 'ops.example' }] }, 'hooks[0].url: must be a URL'],
  [{ hooks: [{ ...hook, url: 'https://[' }] }, 'hooks[0].url: is not a valid URL'],
  [{ hooks: [{ ...hook, url: 'https://a:b@ops.example' }] }, 'hooks[0].url: must not hold a user name or password'],
  [{ hooks: [{ ...hook, urlFrom: { name: 'a', namespace: 'b', key: 'c' } }] }, 'hooks[0].url: a hook needs exactly'],
  ...['24:00', '2:00pm', 'Thursdays 23:00', 'Son 23:00'].map((start) => [
    { windows: [{ start, length: '1h' }] },
    'windows[0].start: must be a 24-hour time',
  ]),
  [{ windows: [{ start: '0:00', length: '24h' }] }, 'windows[0].length: must be over 0 and under 24h'],
  [{ windows: [{ start: 'Sat 0:00', length: '0' }] }, 'windows[0].length: must be over 0 and under 168h'],
  [{ windows: [{ start: 'Sat 0:00', length: '2d' }] }, 'windows[0].length: must be a duration'],
  [{ windows: [{ start: '0:00', length: '1h', timeZone: 'Berlin' }] }, 'windows[0].timeZone: must be an IANA'],
  [{ freezes: [{ from: '2027-12-20', to: '2028-01-01T00:00:00Z' }] }, 'freezes[0].from: must be a date and time'],
  [{ freezes: [{ from: '2028-01-01T00:00:00Z', to: '2027-01-01T00:00:00Z' }] }, 'freezes[0].to: a freeze must end'],
  [{ analysis: [{ ...query, query: 'a \u2013 b' }] }, 'analysis[0].query: has a typographic dash'],
  [{ analysis: [{ ...query, max: null }] }, 'analysis[0].max: a query needs min, max or both'],
  [{ analysis: [{ ...query, query: 'up{a=~"{{nodes}}"}' }] }, 'analysis[0].query: may use only the placeholders'],
  [{ annotationPrefix: 'example.com' }, 'annotationPrefix: must be a DNS name and a slash'],
])('refusal %# has one line that names the field', (rollout, expected) => {
  expect(complaint(withRollout(rollout)).split('\n')).toEqual([expect.stringContaining(`spec.rollout.${expected}`)]);
});

const circular = {};
circular.again = circular;

test.each([
  ['The input must be one BootcNodePool manifest', 'workers'],
  ['kind: must be BootcNodePool', { ...EVERY_FIELD, kind: 'Pool' }],
  ['metadata.name: must be lower-case', manifestWith({}, 'Workers')],
  ['metadata.name: must have at most 63 characters', manifestWith({}, 'a'.repeat(64))],
  ['spec.nodeSelector: is required', manifestWith({ nodeSelector: null })],
  ['spec.nodeSelector: is blank', manifestWith({ nodeSelector: { matchLabels: null } })],
  [
    'spec.nodeSelector.matchLabels["a b"]: the key must',
    manifestWith({ nodeSelector: { matchLabels: { 'a b': '' } } }),
  ],
  ['spec: must not hold the key', manifestWith({ nodeSelector: JSON.parse('{"matchLabels":{"__proto__":"a"}}') })],
  ['spec.image.ref: fedora is a short name', manifestWith({ image: { ref: 'fedora' } })],
  ['spec.dependsOn[1]: a pool cannot depend on itself', manifestWith({ dependsOn: ['a', 'workers'] })],
  ['spec: is larger than the limit of 128 KiB', withRollout({ gates: Array(100_000).fill('a') })],
  ['spec: is nested deeper than the limit', withRollout(circular)],
  ['\nand 40 more problems', withRollout({ gates: Array(50).fill(1) })],
])('%j', (expected, input) => {
  expect(complaint(input)).toContain(expected);
});

test('any value in any place is refused in our own words, or gives a pool that parses to itself', () => {
  const pathsIn = (value) =>
    typeof value === 'object'
      ? Object.keys(value).flatMap((key) => [[key], ...pathsIn(value[key]).map((rest) => [key, ...rest])])
      : [];
  const anyValue = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom(null, '', '2', 0, 'true', [], {}, [null]));
  fc.assert(
    fc.property(fc.constantFrom(...pathsIn(EVERY_FIELD)), anyValue, (path, value) => {
      const manifest = JSON.parse(JSON.stringify(EVERY_FIELD));
      path.slice(0, -1).reduce((parent, key) => parent[key], manifest)[path.at(-1)] = value;
      const parsed = parsePool(manifest);
      if (parsed.ok) expect(parsePool(parsed.pool)).toEqual(parsed);
      else expect(describeProblems(parsed.problems)).not.toMatch(/Invalid|expected |undefined|^$/);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test('a fleet that is given as a pool is told which kind is wanted', () => {
  expect(complaint({ ...manifestWith({}), kind: 'BootcFleet' })).toBe(
    'kind: must be BootcNodePool here, not BootcFleet',
  );
});
