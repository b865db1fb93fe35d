import { stripVTControlCharacters } from 'node:util';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { renderChanges } from '../../../cli/render/changes.js';
import { renderFindings } from '../../../cli/render/findings.js';
import { duration, wrap } from '../../../cli/render/layout.js';
import { renderHistory, renderList, renderOverview } from '../../../cli/render/lists.js';
import { renderNode } from '../../../cli/render/node.js';
import { renderStatus } from '../../../cli/render/status.js';
import { LiveArea, viewOf } from '../../../cli/terminal.js';
import { json } from '../../../model/text/plain.js';
import {
  ago,
  counts,
  digest,
  image,
  node,
  NOW_MS,
  statusWith,
  summaryWith,
  VIEW,
  wait,
} from '../../support/statuses.js';

const blocked = wait(
  'DisruptionBudget',
  'Pod shop/db-1 cannot be evicted: budget shop/db allows no disruption while db-0 is not Ready.',
  200,
);
const busy = statusWith({
  counts: counts({ done: 4, failed: 1, putOff: 1, active: 2, staging: 1, staged: 3 }),
  slots: { used: 3, limit: 3 },
  batch: { index: 1, count: 3, size: 6 },
  estimatedFinish: ago(-1500),
  nodes: [
    node('node-2', 'Failed', { wait: wait('OldImage', 'It came back on the old image.') }),
    node('node-7', 'Draining', { wait: blocked }),
    node('node-9', 'PutOff', { wait: wait('DrainTimeout', 'The drain took over 600 s.'), retryAt: ago(-45) }),
    node('node-10', 'Rebooting', { wait: wait('Rebooting', 'Waiting for it to boot.', 12) }),
    node('node-11', 'Staging', {
      wait: wait('Staging', 'Pulling the image: 420 MB of 1.2 GB, layer 31 of 65, at low priority.'),
    }),
  ],
  conflicts: [{ node: 'gpu-1', pool: 'gpu' }],
  notices: [{ at: ago(300), level: 'info', message: 'approve by oncall: batch 1 may run.' }],
});

describe('status', () => {
  test('a busy rollout', () => {
    expect(`\n${renderStatus(busy, VIEW)}\n`).toMatchInlineSnapshot(`
      "
      workers  Rolling
      Image     quay.io/acme/os:stable (sha256:bbbbbbbbbbbb)
      Progress  [##########....................] 4 of 12 done
      Others    1 failed, 1 put off, 2 active, 3 staged, 1 staging
      Started   2027-01-09T11:47:30Z (12m30s ago)
      Slots     3 of 3 in use
      Batch     1 of 0..2, 6 nodes
      Finish    about 2027-01-09T12:25:00Z (in 25m)

      NODE     PHASE      FOR    WAITING ON
      node-2   Failed     1m30s  OldImage
          It came back on the old image.
          $ bootc-rollout retry workers node-2
          $ bootc-rollout skip workers node-2
      node-7   Draining   3m20s  DisruptionBudget
          Pod shop/db-1 cannot be evicted: budget shop/db allows no disruption while
          db-0 is not Ready.
          $ kubectl get poddisruptionbudgets -A
          $ bootc-rollout skip workers node-7
      node-9   PutOff     1m30s  DrainTimeout
          Next try: 2027-01-09T12:00:45Z (in 45s)
          The drain took over 600 s.
          $ bootc-rollout retry workers node-9
          $ bootc-rollout skip workers node-9
      node-10  Rebooting  12s    Waiting for it to boot.
      node-11  Staging    1m30s  Pulling the image: 420 MB of 1.2 GB, layer 31 of 65,…

      Left alone, because another pool owns them: gpu-1 (pool gpu)

      2027-01-09T11:55:00Z  approve by oncall: batch 1 may run.
      "
    `);
  });

  test('a pool that waits shows the command for each wait', () => {
    const waits = [wait('Gate', 'Gate change board is closed.'), wait('Window', 'No window is open.', 7500)];
    const status = statusWith({ phase: 'Waiting', waits, nextWindow: ago(-100_000) });
    expect(`\n${renderStatus(status, VIEW)}\n`).toMatchInlineSnapshot(`
      "
      workers  Waiting
      Image     quay.io/acme/os:stable (sha256:bbbbbbbbbbbb)
      Progress  [##########....................] 4 of 12 done
      Others    8 pending
      Started   2027-01-09T11:47:30Z (12m30s ago)
      Slots     0 of 2 in use
      Window    opens 2027-01-10T15:46:40Z (in 1d3h)

      Gate for 1m30s
          Gate change board is closed.
          $ bootc-rollout clear-gate workers 'change board'
      Window for 2h5m
          No window is open.
          $ bootc-rollout expedite workers --until 4h
      "
    `);
  });

  test('a halt names the node to retry', () => {
    const waits = [wait('FailedNodes', 'Failed nodes hold every slot: node-2.')];
    expect(renderStatus({ ...busy, phase: 'Halted', waits }, VIEW)).toContain(
      'every slot: node-2.\n    $ bootc-rollout retry workers node-2\n',
    );
  });

  test('a halt does not suggest retrying a node that has relapsed', () => {
    const nodes = [node('node-2', 'Failed', { wait: wait('Relapsed', 'It is NotReady.') })];
    const text = renderStatus(statusWith({ waits: [wait('TooManyFailures', 'One failed.')], nodes }), VIEW);
    expect(text).toContain('One failed.\n    $ bootc-rollout skip workers node-2');
  });

  test('what holds a node up is never cut off, even if no command clears it', () => {
    const message = 'Waiting for pod kube-system/cilium-x7k2p to be Ready again.';
    const nodes = [
      node('ip-10-0-12-34.eu-central-1.compute.internal', 'Rebooting', { wait: wait('DaemonSets', message) }),
    ];
    expect(renderStatus(statusWith({ nodes }), VIEW)).toContain(`DaemonSets\n    ${message}`);
  });

  test('no time that lies ahead is shown in the past', () => {
    const nodes = [node('node-9', 'PutOff', { wait: wait('DrainTimeout', 'Too slow.'), retryAt: ago(6) })];
    const late = statusWith({ estimatedFinish: ago(6), nextWindow: ago(6), expeditedUntil: ago(6), nodes });
    const screens = renderStatus(late, VIEW) + renderNode('workers', nodes[0], undefined, VIEW);
    expect(screens).not.toContain('6s ago');
    expect(screens).toMatch(/Finish +later than estimated.*Next try: due.*Next try +due/s);
  });

  test('whoever approves the last batch is told its size', () => {
    const status = statusWith({ batch: { index: 2, count: 3 }, waits: [wait('Approval', 'Batch 2 needs approval.')] });
    expect(renderStatus(status, VIEW)).toContain('2 of 0..2, the rest (8 nodes)');
  });

  test('an expedite is shown, and a long one is warned of', () => {
    const [short, long] = [4, 8760].map((hours) => statusWith({ expeditedUntil: ago(-hours * 3600) }));
    const wide = { ...VIEW, columns: 200 };
    const warning = 'about 8760 hours to go. End it with: bootc-rollout expedite workers --until now';
    expect(renderStatus(short, wide)).toContain('Expedite  until 2027-01-09T16:00:00Z (in 4h)');
    expect(renderStatus(short, wide)).not.toContain('End it');
    expect(renderStatus(long, wide)).toContain(warning);
    expect(renderChanges(short, long, NOW_MS)).toEqual([expect.stringContaining(warning)]);
  });

  test('a rollout that has ended', () => {
    const summary = summaryWith({});
    const status = statusWith({ phase: 'Succeeded', counts: summary.counts, summary });
    expect(`\n${renderStatus(status, VIEW)}\n`).toMatchInlineSnapshot(`
      "
      workers  Succeeded
      Image     quay.io/acme/os:stable (sha256:bbbbbbbbbbbb)
      Progress  [##############################] 12 of 12 done
      Started   2027-01-09T11:47:30Z (12m30s ago)
      Took      12m

      12 of 12 nodes are up to date; 12 rebooted.
      "
    `);
  });

  test('5,000 nodes fit 80 columns and one screen', () => {
    const nodes = Array.from({ length: 100 }, (_, index) =>
      node(`ip-10-0-1-${index}.eu-central-1.compute.internal`, 'Rebooting', {
        wait: wait('Rebooting', 'Waiting for it to boot. '.repeat(9)),
      }),
    );
    const lines = renderStatus(
      statusWith({ counts: counts({ done: 4499, active: 500, pending: 1 }), nodes }),
      VIEW,
    ).split('\n');
    expect(Math.max(...lines.map((line) => line.length))).toBe(80);
    expect(lines.length).toBeLessThan(32);
    expect(lines.at(-1)).toBe('and 480 more; see one with --node NAME');
  });

  test('long names are cut in the middle, and stay whole in commands and titles', () => {
    const name = `gke-${'production-'.repeat(20)}x7k2`;
    const stuck = node(name, 'Draining', { wait: blocked });
    const screens = [
      renderStatus(statusWith({ pool: 'p'.repeat(63), nodes: [stuck] }), VIEW),
      renderList([{ pool: 'p'.repeat(63), runId: 'run-1', state: 'Terminated', startedAt: ago(20) }], VIEW),
      renderNode('workers', stuck, undefined, VIEW),
    ];
    const lines = screens.flatMap((screen) => screen.split('\n'));
    expect(lines.filter((line) => line.length > 80 && !line.startsWith('    $ '))).toEqual([]);
    expect(screens[0]).toMatch(/^gke-production\S*…\S*-x7k2 {2}Draining {2}3m20s {2}DisruptionBudget$/m);
    expect(screens[0]).toContain(name);
    expect(screens[2]?.replaceAll('\n', '')).toMatch(new RegExp(`^${name}Draining`));
  });

  test('nodes that joined too late are counted, on the screen and piped', () => {
    const late = statusWith({ lateJoiners: 3 });
    const sentence = 'Left for the next rollout: 3 nodes that joined late.';
    expect(renderStatus(late, VIEW)).toContain(sentence);
    expect(renderChanges(statusWith({}), late, NOW_MS)).toEqual([`2027-01-09T12:00:00Z workers warning: ${sentence}`]);
    expect(renderStatus(statusWith({ lateJoiners: 0 }), VIEW)).not.toContain('joined late');
  });

  test('colour changes nothing but the colour', () => {
    const painted = renderStatus(busy, { ...VIEW, color: true });
    expect(painted).toContain('\x1b[31mFailed\x1b[0m');
    expect(stripVTControlCharacters(painted)).toBe(renderStatus(busy, VIEW));
  });
});

test('piped, each change is one line, and no change is none', () => {
  const first = statusWith({ nodes: [node('node-7', 'Staging', { wait: wait('Staging', 'Pulled 1 MB.') })] });
  const pulling = statusWith({ nodes: [node('node-7', 'Staging', { wait: wait('Staging', 'Pulled 2 MB.') })] });
  const draining = statusWith({ nodes: [node('node-7', 'Draining', { wait: blocked })] });
  const paused = statusWith({
    phase: 'Paused',
    waits: [wait('Paused', 'Paused by oncall.')],
    notices: [{ at: ago(1), level: 'info', message: 'pause by oncall: no more reboots.' }],
  });
  const ended = {
    ...paused,
    phase: 'Succeeded' as const,
    waits: [],
    counts: counts({ done: 12 }),
    summary: summaryWith({}),
  };
  const statuses = [first, pulling, draining, draining, paused, ended];
  const lines = statuses.flatMap((status, index) => renderChanges(statuses[index - 1], status, NOW_MS + index * 1000));
  expect(`\n${lines.join('\n')}\n`).toMatchInlineSnapshot(`
    "
    2027-01-09T12:00:00Z workers image quay.io/acme/os:stable (sha256:bbbbbbbbbbbb)
    2027-01-09T12:00:00Z node-7 Staging: Pulled 1 MB.
    2027-01-09T12:00:00Z workers 4 of 12 done
    2027-01-09T12:00:00Z workers is Rolling
    2027-01-09T12:00:02Z node-7 Draining: DisruptionBudget: Pod shop/db-1 cannot be evicted: budget shop/db allows no disruption while db-0 is not Ready. [kubectl get poddisruptionbudgets -A]
    2027-01-09T12:00:04Z workers info: pause by oncall: no more reboots.
    2027-01-09T12:00:04Z workers is Paused
    2027-01-09T12:00:04Z workers waits on Paused: Paused by oncall. [bootc-rollout resume workers]
    2027-01-09T12:00:05Z workers 12 of 12 done
    2027-01-09T12:00:05Z workers is Succeeded
    2027-01-09T12:00:05Z workers ended: 12 of 12 nodes are up to date; 12 rebooted.
    "
  `);
});

test.each([
  ['is done', 'Rebooting', { done: 5, pending: 1 }, ['node-7 Done']],
  ['is slow to be released', 'Releasing', { done: 5, pending: 1 }, ['node-7 Done']],
  ['is restored', 'Releasing', { done: 4, pending: 2 }, ['node-7 left its slot']],
  ['recovers', 'Failed', { done: 5, pending: 1 }, ['node-7 Done']],
  ['is last, and quick', 'Draining', { done: 6 }, ['node-7 Done']],
  ['is restored while another is found up to date', 'Draining', { done: 5, staged: 1 }, ['node-7 left its slot']],
  ['is skipped', 'Rebooting', { done: 5, skipped: 1 }, ['node-7 left its slot']],
  ['leaves the pool', 'Rebooting', { done: 5 }, ['node-7 left its slot']],
  ['is crowded out of the list', 'Rebooting', { done: 5, active: 1 }, []],
] as const)('piped, a slot holder that %s', (_, phase, after, expected) => {
  const before = statusWith({
    counts: counts({ done: 4, active: 1, pending: 1 }),
    nodes: [node('node-7', phase, { holdsSlot: true })],
  });
  const lines = renderChanges(before, statusWith({ counts: counts(after) }), NOW_MS);
  expect(lines.flatMap((line) => line.match(/node-7.*/) ?? [])).toEqual(expected);
});

test("one node's progress", () => {
  const phases = [
    { phase: 'Staging', at: ago(700) },
    { phase: 'Staged', at: ago(610) },
    { phase: 'Draining', at: ago(205) },
  ] as const;
  const story = {
    name: 'node-7',
    pool: 'workers',
    phase: 'Draining' as const,
    wait: blocked,
    image: image('b'),
    previousImage: image('a'),
    evictions: 5,
    phases: [...phases],
  };
  const member = node('node-7', 'Draining', { holdsSlot: true, batch: 1 });
  expect(`\n${renderNode('workers', member, story, VIEW)}\n`).toMatchInlineSnapshot(`
    "
    node-7  Draining
    Pool      workers
    Batch     1
    Slot      held
    From      quay.io/acme/os@sha256:aaaaaaaaaaaa
    To        quay.io/acme/os@sha256:bbbbbbbbbbbb
    Evictions 5

    DisruptionBudget for 3m20s
        Pod shop/db-1 cannot be evicted: budget shop/db allows no disruption while
        db-0 is not Ready.
        $ kubectl get poddisruptionbudgets -A
        $ bootc-rollout skip workers node-7

    SINCE                 PHASE     TOOK
    2027-01-09T11:48:20Z  Staging   1m30s
    2027-01-09T11:49:50Z  Staged    6m45s
    2027-01-09T11:56:35Z  Draining  3m25s so far
    "
  `);
});

describe('lists', () => {
  const outcome = { ...summaryWith({}), ref: 'quay.io/acme/os:stable', digest: digest('b') };
  const records = [
    { pool: 'storage', runId: '0194c3a1-7e52-7d10-9a55-1d2f0b6c8e02', state: 'Running' as const, startedAt: ago(20) },
    {
      pool: 'workers',
      runId: '0194c3a1-7e52-7d10-9a55-1d2f0b6c8e01',
      state: 'Succeeded' as const,
      startedAt: ago(750),
      finishedAt: ago(30),
      outcome,
    },
  ];

  test('list and history', () => {
    expect(`\n${renderList(records, VIEW)}\n\n${renderHistory(records, VIEW)}\n`).toMatchInlineSnapshot(`
      "
      POOL     STATE      DONE   AGE     IMAGE
      storage  Running    -      20s     -
      workers  Succeeded  12/12  12m30s  quay.io/acme/os:stable

      STARTED               STATE      TOOK  RUN
      2027-01-09T11:59:40Z  Running    20s   0194c3a1-7e52-7d10-9a55-1d2f0b6c8e02
      2027-01-09T11:47:30Z  Succeeded  12m   0194c3a1-7e52-7d10-9a55-1d2f0b6c8e01
          quay.io/acme/os:stable (sha256:bbbbbbbbbbbb): 12 of 12 nodes are up to date;
          12 rebooted.
      "
    `);
  });

  test('the whole cluster', () => {
    const pools = [
      { pool: 'gpu', state: 'Idle' as const, hasResource: true, notes: [] },
      {
        pool: 'workers',
        state: 'Halted' as const,
        image: image('b'),
        counts: busy.counts,
        hasResource: false,
        notes: ['FailedNodes: node-2 holds every slot.'],
      },
    ];
    expect(`\n${renderOverview(pools, VIEW)}\n`).toMatchInlineSnapshot(`
      "
      POOL     STATE   DONE  ACTIVE  FAILED  IMAGE
      gpu      Idle    -     -       -       -
      workers  Halted  4/12  2       1       quay.io/acme/os@sha256:bbbbbbbbbbbb

      workers: FailedNodes: node-2 holds every slot.

      2 pools: 4 of 12 nodes done, 2 active, 1 failed
      "
    `);
  });
});

describe('text from clusters and users', () => {
  const nasty = 'a\x1b[2J\x1b]0;title\x07\x9b31m\r\nb\u202ec';
  const status = statusWith({
    rebootId: nasty,
    waits: [wait('Gate', `Gate it's $(reboot) is closed.`), wait('Paused', nasty)],
    nodes: [
      node(nasty, 'Failed', { wait: wait('Degraded', nasty) }),
      node('n', 'Staging', { wait: wait('Staging', nasty) }),
    ],
    notices: [{ at: ago(1), level: 'warning', message: nasty }],
    conflicts: [{ node: nasty, pool: nasty }],
  });

  test.each([
    ['the screen', renderStatus(status, VIEW).replaceAll('\n', '')],
    ['piped lines', renderChanges(undefined, status, NOW_MS).join('')],
    ['JSON', json(status, 0)],
  ])('cannot control the terminal through %s', (_, text) => {
    expect(text).not.toMatch(/[\p{Cc}\u202e]/u);
  });

  test('survives JSON unchanged', () => {
    expect(JSON.parse(json(status))).toEqual(status);
  });

  test('is quoted in commands', () => {
    expect(renderStatus(status, VIEW)).toContain(String.raw`$ bootc-rollout clear-gate workers 'it'\''s $(reboot)'`);
  });

  test('loses nothing when wrapped', () => {
    fc.assert(
      fc.property(fc.string({ maxLength: 300 }), fc.integer({ min: 5, max: 80 }), (text, columns) => {
        const lines = wrap(text, 4, { ...VIEW, columns });
        expect(lines.join('').replaceAll(' ', '')).toBe(text.replaceAll(' ', ''));
        expect(lines.filter((line) => line.length > columns)).toEqual([]);
      }),
    );
  });
});

test('durations', () => {
  const seconds = [-5, 59.6, 61, 3599, 3600, 7500, 86_400, 100_000];
  expect(seconds.map((each) => duration(each * 1000)).join(' ')).toBe('0s 1m 1m1s 59m59s 1h 2h5m 1d 1d3h');
});

describe('the terminal', () => {
  const write = () => true;

  test('has colour unless it is a pipe, dumb, or NO_COLOR is set', () => {
    expect(viewOf({ write, isTTY: true }, {}).color).toBe(true);
    expect(viewOf({ write }, {}).color).toBe(false);
    expect(viewOf({ write, isTTY: true }, { TERM: 'dumb' }).color).toBe(false);
    expect(viewOf({ write, isTTY: true }, { NO_COLOR: '1' }).color).toBe(false);
  });

  test('is redrawn in place, counting wrapped lines and never scrolling', () => {
    const written: unknown[] = [];
    const area = new LiveArea({ write: (text: unknown) => written.push(text) > 0, columns: 10, rows: 4 });
    area.draw('one\ntwo rows of text\ncut off');
    area.keep('note');
    area.draw('next');
    expect(written).toEqual(['one\ntwo rows of text\n', '\x1b[3F\x1b[Jnote\n', 'next\n']);
  });
});

test("doctor's messages line up after its longest check", () => {
  const findings = ['Nodes', 'Other tools'].map((check) => ({ check, state: 'ok', message: 'Fine.' }));

  expect(renderFindings(findings, { columns: 80, color: false, nowMs: 0 }).split('\n')).toEqual([
    'ok       Nodes        Fine.',
    'ok       Other tools  Fine.',
  ]);
});
