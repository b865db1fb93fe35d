import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { programNamed, thisPlatform, type Download } from '../../sandbox/programs/catalog.js';
import { findPrograms, type ProgramName } from '../../sandbox/programs/index.js';

/** What the stand-in for the makers' hosts does for each path. */
const published = new Map<string, string | Buffer | { redirect: string } | 'cut off'>();
const requests: string[] = [];
const mirror = createServer((request, reply) => {
  requests.push(request.url as string);
  const answer = published.get(request.url as string);
  if (answer === undefined) reply.writeHead(404).end();
  else if (answer === 'cut off') reply.writeHead(200, { 'Content-Length': 1000 }).write('half', () => reply.destroy());
  else if (typeof answer === 'object' && 'redirect' in answer)
    reply.writeHead(302, { Location: answer.redirect }).end();
  else reply.end(answer);
});

let root: string;
let env: Record<string, string>;

beforeAll(() => once(mirror.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => void mirror.close());
beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), 'programs-test-'));
  env = {
    PATH: join(root, 'path'),
    BOOTC_ROLLOUT_CACHE: join(root, 'cache'),
    BOOTC_ROLLOUT_MIRROR: `http://127.0.0.1:${(mirror.address() as AddressInfo).port}`,
  };
  published.clear();
  requests.length = 0;
});
afterEach(() => rmSync(root, { recursive: true }));

const script = (body: string) => `#!/bin/sh\n${body}\n`;
const sha256 = (content: string | Buffer) => createHash('sha256').update(content).digest('hex');
const outputOf = (program: string) => execFileSync(program, { encoding: 'utf8' }).trim();
const releaseOf = (name: ProgramName) => programNamed(name).release(thisPlatform()) as Download;
const onMirror = (url: string) => url.replace('https:/', '');
const cached = () => readdirSync(join(root, 'cache'));

function place(path: string, content: string, mode = 0o755) {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  writeFileSync(join(root, path), content, { mode });
  return join(root, path);
}

function publish(name: ProgramName, checksums = (sum: string, file: string) => `${sum}  ${file}\n`) {
  const { url, checksumsUrl, member } = releaseOf(name);
  let content: string | Buffer = script(`echo released ${name}`);
  if (member) {
    place(`archive/${member}`, content);
    content = execFileSync('tar', ['-czf', '-', '-C', join(root, 'archive'), member]);
  }
  published.set(onMirror(url), content);
  published.set(onMirror(checksumsUrl), checksums(sha256(content), basename(url)));
}

/** A stand-in that records its arguments and makes the prefix, with these programs in it. */
function placeConda(tool: string, programs: string[], exitCode = 0) {
  const steps = [
    `PATH=/usr/bin:/bin; echo "$@" >> '${root}/conda-calls'`,
    'while [ "$1" != --prefix ]; do shift; done; mkdir -p "$2/bin"',
    ...programs.map((name) => `printf '#!/bin/sh\\necho conda ${name}\\n' > "$2/bin/${name}"`),
    `echo 'the channel is down' >&2; exit ${exitCode}`,
  ];
  place(`path/${tool}`, script(steps.join('\n')));
}

describe('looking for programs', () => {
  test('the setting comes first, then PATH, then the cache', async () => {
    const inCache = (name: ProgramName) => place(`cache/${name}-${programNamed(name).version}/${name}`, '');
    const [etcd, temporal, crane] = [place('bin/etcd', ''), place('path/temporal', ''), inCache('crane')];
    place('path/etcd', '');
    inCache('temporal');
    env.BOOTC_ROLLOUT_BIN = join(root, 'bin');
    expect(await findPrograms(['etcd', 'temporal', 'crane'], { env })).toEqual({ etcd, temporal, crane });
    expect(requests).toEqual([]);
  });

  test('a folder, or a file that cannot be run, is not a program', async () => {
    place('path/kubectl', '', 0o644);
    place('bin/kubectl/file', '');
    publish('kubectl');
    const { kubectl } = await findPrograms(['kubectl'], { env: { ...env, BOOTC_ROLLOUT_BIN: join(root, 'bin') } });
    expect(outputOf(kubectl)).toBe('released kubectl');
  });

  test('the cache is under XDG_CACHE_HOME by default', async () => {
    publish('kubectl');
    const { kubectl } = await findPrograms(['kubectl'], {
      env: { ...env, BOOTC_ROLLOUT_CACHE: '', XDG_CACHE_HOME: root },
    });
    expect(dirname(dirname(kubectl))).toBe(join(root, 'bootc-rollout'));
  });

  test('a cache that cannot be made names the setting', async () => {
    place('cache', 'a file');
    await expect(findPrograms(['kubectl'], { env })).rejects.toThrow(/Cannot write to .*Set BOOTC_ROLLOUT_CACHE/);
  });
});

describe('installing from conda-forge', () => {
  test.each(['micromamba', 'mamba', 'conda'])('%s installs a package once for all its programs', async (tool) => {
    placeConda(tool, ['kube-apiserver', 'kube-scheduler']);
    const found = await findPrograms(['kube-apiserver', 'kube-scheduler'], { env });
    expect(Object.values(found).map(outputOf)).toEqual(['conda kube-apiserver', 'conda kube-scheduler']);
    const calls = readFileSync(join(root, 'conda-calls'), 'utf8').trim().split('\n');
    expect(calls).toEqual([
      expect.stringMatching(/--override-channels --channel conda-forge kubernetes-server=1\.34$/),
    ]);
    expect(requests).toEqual([]);
  });

  test('nothing is taken from an install that failed half way', async () => {
    placeConda('micromamba', ['kube-apiserver', 'kube-scheduler'], 1);
    await expect(findPrograms(['kube-apiserver', 'kube-scheduler'], { env })).rejects.toThrow('the channel is down');
    expect(cached()).toEqual([]);
  });

  test('the release is next when conda fails', async () => {
    placeConda('micromamba', [], 1);
    publish('crane');
    const progress: string[] = [];
    const { crane } = await findPrograms(['crane'], { env, onProgress: (line) => progress.push(line) });
    expect(outputOf(crane)).toBe('released crane');
    expect(progress).toEqual([expect.stringContaining('conda-forge'), expect.stringContaining("makers' release")]);
  });
});

describe("installing from the makers' releases", () => {
  test.each([
    ['kubectl', 'a bare checksum', (sum: string) => sum],
    ['docker-compose', 'a binary-mode line', (sum: string, file: string) => `${sum} *${file}\n`],
    ['promtool', 'a list', (sum: string, file: string) => `${sha256('other')}  ${file}.sbom\n${sum}  ${file}\n`],
  ] as const)('%s, with %s, is downloaded once', async (name, _, checksums) => {
    publish(name, checksums);
    expect(outputOf((await findPrograms([name], { env }))[name])).toBe(`released ${name}`);
    await findPrograms([name], { env });
    expect(requests).toHaveLength(2);
  });

  test('a redirect is followed', async () => {
    publish('helm');
    const path = onMirror(releaseOf('helm').url);
    published.set('/storage', published.get(path) as Buffer).set(path, { redirect: '/storage' });
    expect(outputOf((await findPrograms(['helm'], { env })).helm)).toBe('released helm');
  });

  test('installs at the same time all end with the whole program', async () => {
    publish('temporal');
    const found = await Promise.all([1, 2, 3].map(() => findPrograms(['temporal'], { env })));
    expect(found.map(({ temporal }) => outputOf(temporal))).toEqual(Array(3).fill('released temporal'));
    expect(cached()).toEqual([`temporal-${programNamed('temporal').version}`]);
  });

  test.each([
    [
      'a wrong checksum',
      () => publish('crane', () => sha256('other')),
      /has the checksum \w+, but its makers published/,
    ],
    ['no checksum', () => publish('crane', (sum) => `${sum}  other.tar.gz`), /no checksum is published/],
    [
      'a download that is cut off',
      () => (publish('crane'), published.set(onMirror(releaseOf('crane').url), 'cut off')),
      /crane [\d.]+: /,
    ],
  ])('%s installs nothing', async (_, arrange, message) => {
    arrange();
    await expect(findPrograms(['crane'], { env })).rejects.toThrow(message);
    expect(cached()).toEqual([]);
  });

  test('when nothing works, one message names all that is missing and what to do', async () => {
    publish('helm');
    const failure = await findPrograms(['temporal', 'helm', 'kubectl'], { env }).catch((error) => error);
    expect(failure.message.split('\n')).toEqual([
      'These programs are needed and could not be installed:',
      expect.stringMatching(/^ {2}temporal [\d.]+: cannot download .*HTTP 404$/),
      expect.stringMatching(/^ {2}kubectl [\d.]+: cannot download .*HTTP 404$/),
      expect.stringContaining('Put them on PATH'),
    ]);
  });
});
