import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { afterAll, expect, onTestFinished, test, vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { readManifests, readPoolFiles } from '../../adapters/pool-file.js';
import { parsePool } from '../../model/api/schema/pool.js';
import { EVERY_FIELD, manifestWith } from '../support/manifests.js';

const folder = mkdtempSync(join(tmpdir(), 'pool-file-'));
const file = join(folder, 'pool.yaml');
afterAll(() => rmSync(folder, { recursive: true }));

function read(content) {
  writeFileSync(file, content);
  return readPoolFiles(file);
}

const complaint = (content) => read(content).catch((error) => error.message.replaceAll(`${folder}/`, ''));
const yaml = stringify(EVERY_FIELD);
const json = JSON.stringify(EVERY_FIELD, null, 2);
const utf16 = (text) => Buffer.from(text, 'utf16le');
const secret = 'apiVersion: v1\nkind: Secret\nstringData:\n  token: hunter2\n';
const SMALL = `apiVersion: node.bootc.dev/v1alpha1
kind: BootcNodePool
metadata: { name: workers }
spec:
  nodeSelector: { matchLabels: { role: worker } }
  image:
    ref: quay.io/acme/os:stable
`;

test.each([
  ['YAML', yaml],
  ['JSON with tabs', JSON.stringify(EVERY_FIELD, null, '\t')],
  ['a BOM and CRLF', `\uFEFF# comment\n${yaml}`.replaceAll('\n', '\r\n')],
  ['UTF-16', utf16(`\uFEFF${yaml}`)],
  ['big-endian UTF-16', utf16(`\uFEFF${yaml}`).swap16()],
  ['UTF-16 with no BOM', utf16(yaml)],
  ['a Latin-1 comment', Buffer.from(`# für später\n${yaml}`, 'latin1')],
  ['YAML 1.1', `%YAML 1.1\n---\n${yaml}`],
  ['other kinds and empty documents', `---\n${secret}---\n# nothing\n---\n\uFEFF${yaml}---\n`],
  [
    'a List',
    stringify({ apiVersion: 'v1', kind: 'List', items: [{ ...EVERY_FIELD, kind: 'BootcNode' }, EVERY_FIELD] }),
  ],
  ['JSON with line comments', `// "a" note's\n${json.replaceAll('\n', '// /* a: "b\r\n')} // end`],
  ['JSON with block comments', `/* a\n * // b\n */ ${json.replaceAll('": ', '"/**/:/* " */')}/* end */`],
  ['JSON, and then YAML with URLs', `{"apiVersion":"v1","kind":"Secret"} // first\n---\n${yaml}`],
  ['comments in a second JSON document', `{"apiVersion":"v1","kind":"Secret"}\n---\n// a\n${json} /* b */`],
  ['YAML, and then JSON with comments', `---\n${secret}--- /* a\n---\n */\n${json} // b`],
  ['YAML in braces with bare URLs', stringify(EVERY_FIELD, { collectionStyle: 'flow' })],
  ['a JSON array', JSON.stringify([EVERY_FIELD])],
  ['JSON objects in a row', `{"apiVersion":"v1","kind":"Secret"}\n${JSON.stringify(EVERY_FIELD, null, 2)}\n`],
])('%s gives the same pool', async (_, content) => {
  expect(await read(content)).toEqual([EVERY_FIELD]);
});

test('standard input, with several pools in order', async () => {
  const stdin = Readable.from([Buffer.from(`${SMALL}---\n${SMALL.replace('workers', 'db')}`)]);
  const spy = vi.spyOn(process, 'stdin', 'get').mockReturnValue(stdin);
  onTestFinished(() => spy.mockRestore());
  expect(await readPoolFiles('-')).toEqual(['workers', 'db'].map((name) => parsePool(manifestWith({}, name)).pool));
});

test('what looks like a comment inside a JSON string stays', async () => {
  const id = String.raw`a\\" /* b */ // c`;
  const manifest = manifestWith({});
  const [pool] = await read(`// note\n${JSON.stringify({ ...manifest, spec: { ...manifest.spec, reboot: { id } } })}`);
  expect(pool.spec.reboot.id).toBe(id);
});

test('a budget is checked too, and a file of budgets alone starts no rollout', async () => {
  const budget = (spec) =>
    stringify({ ...EVERY_FIELD, kind: 'BootcDisruptionBudget', metadata: { name: 'all' }, spec });
  expect(await complaint(`${SMALL}---\n${budget({ maxUnavailible: 1 })}`)).toMatch(/^pool.yaml:\d+: .*maxUnavailible/m);
  expect(await complaint(budget({ maxUnavailable: 1 }))).toBe('pool.yaml: holds no BootcNodePool');
  expect(await readManifests(file)).toEqual({ pools: [], fleets: [], fleetPools: [], budgets: ['all'] });
});

test('a pool that follows a fleet is valid, and starts no rollout from a file', async () => {
  const following = (image) => JSON.stringify({ ...parse(SMALL), spec: { nodeSelector: {}, image } });
  const repository = 'quay.io/acme/os';
  expect(await complaint(following({ fleet: 'os', repository }))).toContain(
    'follows a fleet, so it works only with kubectl',
  );
  expect((await readManifests(file)).fleetPools).toHaveLength(1);
  expect(await complaint(following({ fleet: 'os' }))).toContain('spec.image.repository: is required with fleet');
  expect(await complaint(following({ fleet: 'os', repository: `${repository}:1` }))).toContain(
    'must have no tag and no digest',
  );
  expect(await complaint(following({ fleet: 'os', repository, ref: repository }))).toContain(
    'cannot be given with fleet',
  );
});

test('a misspelt kind is told the kinds that are accepted, and is not checked as a pool', async () => {
  const fleet = { ...parse(SMALL), kind: 'BootcFleat', spec: { clusters: [], stages: [] } };
  expect(await complaint(stringify(fleet))).toBe(
    'pool.yaml:2: kind: must be BootcNodePool for a pool, BootcFleet for a fleet, or BootcDisruptionBudget for a budget',
  );
});

test('anchors and merge keys', async () => {
  const [pool] = await read(`${SMALL}  rollout:\n    batches: [&a { size: 1, soakSeconds: 5 }, { <<: *a, size: 2 }]`);
  expect(pool.spec.rollout.batches[1]).toMatchObject({ size: 2, soakSeconds: 5 });
});

test('each problem has its file, line and field, in the order of the file', async () => {
  const rollout = '  rollout:\n    pasued: true\n    windows:\n      - start: "25:00"\n';
  expect((await complaint(`${secret}---\n${SMALL}${rollout}`)).split('\n')).toEqual([
    'pool.yaml:14: spec.rollout.pasued: unknown field; did you mean paused?',
    expect.stringContaining('pool.yaml:16: spec.rollout.windows[0].start: must be a 24-hour time'),
    'pool.yaml:16: spec.rollout.windows[0].length: is required',
  ]);
});

const tenOf = (alias) => `[${Array(10).fill(alias)}]`;

test.each([
  ['pool.yaml: holds no BootcNodePool', ''],
  ['pool.yaml: holds no BootcNodePool', secret],
  ['pool.yaml:2: kind: must be BootcNodePool', SMALL.replace('BootcNodePool', 'BootcNodepool')],
  ['pool.yaml:1: apiVersion: must be node.bootc.dev/v1alpha1', SMALL.replace('node.bootc', 'bootc')],
  ['pool.yaml:8: the key "ref" was already set on line 7', `${SMALL}    ref: quay.io/acme/os:next\n`],
  ['pool.yaml:11: metadata.name: an earlier pool', `${SMALL}---\n${SMALL}`],
  ['pool.yaml:8: not valid YAML or JSON: Tabs', `${SMALL}\trollout: {}\n`],
  ['pool.yaml:4: apiVersion: is required', 'kind: List\nitems:\n  - { apiVersion: v1, kind: Pod }\n  - spec: {}\n'],
  ['pool.yaml:8: this alias has no anchor', `${SMALL}  dependsOn: *all\n`],
  ['pool.yaml:1: not valid YAML or JSON: this line has a no-break space', SMALL.replace(' ', '\u00A0')],
  ['pool.yaml:1: not valid YAML or JSON: remove the Markdown fence', `\`\`\`yaml\n${SMALL}\`\`\``],
  ['pool.yaml:8: not valid YAML or JSON: a YAML comment starts with #', `${SMALL}// note\n`],
  ['look for an unclosed comment', `/* note\n${json}`],
  ['pool.yaml:4: kind: must be', `/* a\n b */ // c\n{ "apiVersion": "node.bootc.dev/v1alpha1",\n"kind": "Pool" }`],
  ['save the file as UTF-8', Buffer.from(`${SMALL}  reboot: { id: für }`, 'latin1')],
  ['pool.yaml: is larger than the limit of 2 MiB', '#'.repeat(3 << 20)],
  ['pool.yaml:1: nested deeper than the limit of 32 levels', '['.repeat(100_000)],
  ['at most 100 aliases', `a: &a ${tenOf(1)}\nb: &b ${tenOf('*a')}\nc: &c ${tenOf('*b')}\nd: ${tenOf('*c')}`],
  ['spec: is nested deeper', `${SMALL}  rollout: &a { drain: *a }`],
])('%s', async (expected, content) => {
  expect(await complaint(content)).toContain(expected);
});

test('2 MiB of ordinary manifests around a pool are within the limits', async () => {
  const crd = `${readFileSync('deploy/crds/bootcnodepools.yaml', 'utf8')}---\n`;
  expect(await read(crd.repeat((2 << 20) / crd.length - 1) + SMALL)).toHaveLength(1);
});

test('the items of a list count as documents', async () => {
  expect(await complaint(`[${'{},'.repeat(10_001)}]`)).toBe('pool.yaml: has more than the limit of 10000 documents');
});

test.each(['{},', ']', '1,', '---\n', 'a: b\n', '\n'])('2 MiB of %j is refused for its tokens', async (unit) => {
  const content = `[${unit.repeat((2 << 20) / unit.length - 1)}`;
  expect(await complaint(content)).toMatch(/^pool.yaml: has more than the limit of \d+ (keys, values|lines|documents)/);
});

test.each(['"hunter2', '[a] hunter2', '"\\xhunter2"', '|hunter2', '!a!hunter2 b'])(
  'a syntax error does not quote %s',
  async (value) => {
    expect(await complaint(secret.replace('hunter2', value))).toMatch(/^pool.yaml:\d: not valid(?!.*hu)/);
  },
);

test('a path that is not a file', async () => {
  await expect(readPoolFiles(join(folder, 'gone'))).rejects.toThrow('gone: no such file');
  await expect(readPoolFiles(folder)).rejects.toThrow('is a folder');
});

test.each(readdirSync('examples').filter((name) => name.endsWith('.yaml')))('the example %s is valid', async (name) => {
  const path = join('examples', name);
  expect(Object.values(await readManifests(path)).flat()).toHaveLength(
    readFileSync(path, 'utf8').match(/^kind:/gm).length,
  );
});
