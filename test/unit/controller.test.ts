import { describe, expect, test } from 'vitest';
import { renderStatus } from '../../cli/render/status.js';
import { poolDetails } from '../../model/status/details.js';
import { conditionMaker, isTrue } from '../../model/kube/objects.js';
import { beginRound, newPoolState } from '../../model/pool/rounds.js';
import { applyRequest, applySpec } from '../../model/pool/requests.js';
import { briefOf, statusOf } from '../../model/status/views.js';
import { parseRequest } from '../../model/api/schema/request.js';
import { decide, hasConsequences } from '../../controller/decide.js';
import { isCurrent } from '../../controller/pool-writes.js';
import { kstatusOf } from '../support/kstatus.js';
import { finished, pinned, REF, resolved, resourceWith, running, snapshot } from '../support/snapshots.js';
import { ago, digest, image, NOW_MS, statusWith, VIEW, wait } from '../support/statuses.js';

const MOVED = { lookup: { image: resolved('c') } };
const MANUAL = { image: { ref: REF, updatePolicy: 'Manual' } };
const order = (kind, letter, options = {}, spec = {}) => ({
  kind,
  options,
  pool: { spec: { image: { ref: pinned(letter) }, ...spec } },
});
const base = (ready, spec = {}, observedGeneration = 2) =>
  resourceWith(
    'base',
    { image: { ref: 'quay.io/acme/base:1' }, ...spec },
    {
      conditions: [{ type: 'Ready', status: ready, observedGeneration }],
      memory: { resolved: { ref: REF, image: resolved('d') } },
    },
  );
const AFTER_BASE = { spec: { dependsOn: ['base'] } };
const BEHIND = { node: { booted: 'a' } };
const JOINER = { node: { isNew: true } };
const ABORTED = { ...BEHIND, closed: finished({ phase: 'Aborted' }) };
const REJECTED = {
  ...BEHIND,
  closed: finished({ phase: 'RolledBack', rejectedDigest: digest('b') }),
  memory: { approvedImages: [resolved('b'), resolved('a')] },
};
const SKIPPED = { ...BEHIND, memory: { skippedNodes: [{ name: 'n', uid: 'u' }] } };
const ASKING = { node: { annotations: { 'bootc.dev/reboot-needed': 'true' } } };
const DELETED = { metadata: { deletionTimestamp: ago(1) } };
const ask = (what, value = 'true') => ({ metadata: { annotations: { [`bootc.dev/retry-${what}`]: value } } });
const PAUSED = { rollout: { paused: true } };
const PAUSED_AND_INVALID = { spec: { ...PAUSED, dependsOn: ['gone'] } };
const OS_NOT_READY = { ready: true, spec: { taints: [{ key: 'bootc.dev/os-not-ready' }] } };
const STARTING = 'RolloutInProgress';

describe.each([
  ['a pool at rest', {}, 'AllUpdated', []],
  [
    'a moved tag',
    MOVED,
    STARTING,
    [order('start', 'c', { catchUp: false, needsApproval: false, approvedImage: resolved('b') })],
  ],
  ['a moved tag under Manual', { ...MOVED, spec: MANUAL }, STARTING, [order('start', 'c', { needsApproval: true })]],
  ['a node that joins', JOINER, STARTING, [order('start', 'b', { catchUp: true })]],
  ['a node that leaves', { node: { role: 'other' } }, 'NoNodes', [{ kind: 'release' }]],
  ["another pool's node", { node: { owner: 'other', booted: 'a' } }, 'NodeConflict', []],
  ["the operator's spent permission", { node: { state: 'Booted' } }, 'AllUpdated', [{ kind: 'revoke' }]],
  [
    'a new pull secret',
    { spec: { pullSecretRef: { name: 'a', namespace: 'b' } }, lookup: { secretHash: 'h' } },
    'AllUpdated',
    [{ kind: 'refreshSecret', hash: 'h' }],
  ],
  ...[
    ['the same pull secret', 'a', []],
    ['the same pull secret under a new name', 'new', [{ kind: 'refreshSecret', ref: { name: 'new' } }]],
  ].map(([title, name, actions]) => [
    title,
    {
      spec: { pullSecretRef: { name, namespace: 'b' } },
      lookup: { secretHash: 'h' },
      node: { secret: { pullSecretRef: { name: 'a', namespace: 'b' }, pullSecretHash: 'h' } },
    },
    'AllUpdated',
    actions,
  ]),
  ['no answer from Temporal', { ...JOINER, temporal: { problem: 'Down.' } }, 'TemporalUnavailable', []],
  ['an abort', ABORTED, 'Aborted', []],
  ['an abort, then an edit', { ...ABORTED, metadata: { generation: 3 } }, STARTING, [order('start', 'b')]],
  [
    'an abort, then a request',
    { ...ABORTED, ...ask('rollout') },
    STARTING,
    [{ kind: 'clearRetryRequests' }, order('start', 'b')],
  ],
  ['a terminated rollout', { node: { booted: 'a', desired: 'b' }, closed: { kind: 'terminated' } }, 'Aborted', []],
  [
    'a request after a terminated rollout that skipped the node',
    { ...BEHIND, ...ask('rollout'), closed: { kind: 'terminated', brief: running({ skipped: ['n'] }) } },
    'NodesSkipped',
    [{ kind: 'clearRetryRequests' }],
  ],
  ['a refused rollout', { ...JOINER, closed: { kind: 'refused', message: 'No.' } }, 'InvalidSpec', []],
  [
    'a pause that outlived its rollout',
    { ...JOINER, closed: finished({}, { by: 'sre' }) },
    STARTING,
    [order('start', 'b', { paused: { by: 'sre' } })],
  ],
  ['a rollback, then an edit', { ...REJECTED, metadata: { generation: 3 } }, 'RolledBack', []],
  [
    'a rollback, then a joiner',
    { ...REJECTED, ...JOINER },
    'RolledBack',
    [{ pool: { spec: { image: { ref: image('a') } } } }],
  ],
  [
    'a rollback, then a request',
    { ...REJECTED, ...ask('rollout') },
    STARTING,
    [{ kind: 'clearRetryRequests' }, order('start', 'b', { catchUp: false })],
  ],
  [
    'a rollback by hand',
    { node: { booted: 'a', desired: 'b', rollback: { image: image('b'), imageDigest: digest('b') } } },
    'NodesSkipped',
    [{ kind: 'withdraw' }],
  ],
  ['a node that never got its image', { node: { booted: 'a', desired: 'b' } }, STARTING, [order('start', 'b')]],
  ['a skipped node and a new image', { ...SKIPPED, ...MOVED }, 'NodesSkipped', []],
  [
    'a skipped node that is asked for',
    { ...SKIPPED, ...ask('nodes', 'n') },
    STARTING,
    [{ kind: 'clearRetryRequests' }, order('start', 'b', { skip: [] })],
  ],
  [
    "a skipped node's replacement",
    { ...BEHIND, memory: { skippedNodes: [{ name: 'n', uid: 'old' }] } },
    STARTING,
    [order('start', 'b')],
  ],
  ['a request for a reboot, unheard', ASKING, 'AllUpdated', []],
  [
    'a request for a reboot',
    { ...ASKING, spec: { rollout: { rebootOnRequest: true } } },
    STARTING,
    [order('start', 'b', {}, { reboot: { onlyRequested: true } })],
  ],
  [
    'a new reboot id',
    { spec: { reboot: { id: 'x' } } },
    STARTING,
    [order('start', 'b', { catchUp: false }, { reboot: { id: 'x' } })],
  ],
  [
    'a joiner after a reboot',
    {
      ...JOINER,
      spec: { reboot: { id: 'x' } },
      memory: { rebootIdUnderWay: 'x' },
      closed: finished({ rebootId: 'x' }),
    },
    STARTING,
    [order('start', 'b', {}, { reboot: undefined })],
  ],
  ['an unknown dependency', { ...MOVED, ...AFTER_BASE }, 'InvalidSpec', []],
  ['a cycle', { ...MOVED, ...AFTER_BASE, others: [base('True', { dependsOn: ['workers'] })] }, 'InvalidSpec', []],
  ['a dependency that is not Ready', { ...MOVED, ...AFTER_BASE, others: [base('False')] }, 'Dependency', []],
  ['a dependency that was just edited', { ...MOVED, ...AFTER_BASE, others: [base('True', {}, 1)] }, 'Dependency', []],
  [
    'a shared tag',
    { ...MOVED, ...AFTER_BASE, others: [base('True', { image: { ref: REF } })] },
    STARTING,
    [order('start', 'd')],
  ],
  [
    'a tainted node while held',
    {
      spec: { dependsOn: ['base'], rollout: { startupTaint: true } },
      others: [base('False')],
      node: { spec: { taints: [{ key: 'bootc.dev/startup' }] } },
    },
    'Dependency',
    [order('start', 'b', { heldBy: ['base'] })],
  ],
  [
    "a node with the operator's taint while held",
    {
      spec: { dependsOn: ['base'], rollout: { startupTaint: true } },
      others: [base('False')],
      node: { ...OS_NOT_READY, booted: 'a' },
    },
    'Dependency',
    [order('start', 'b', { heldBy: ['base'] })],
  ],
  ["the operator's taint on a node that is healthy", { node: OS_NOT_READY }, 'AllUpdated', [{ kind: 'untaint' }]],
  ["the operator's taint on a NotReady node", { node: { ...OS_NOT_READY, ready: false } }, 'AllUpdated', []],
  [
    "the operator's taint on a Degraded node",
    { node: { ...OS_NOT_READY, conditions: [{ type: 'Degraded', status: 'True' }] } },
    'NodeDegraded',
    [],
  ],
  ["the operator's taint on an old node", { node: { ...OS_NOT_READY, booted: 'a' } }, STARTING, [order('start', 'b')]],
  ['an open rollout', { open: running() }, STARTING, []],
  [
    'an edit to it',
    { open: running(), spec: { rollout: { paused: true } } },
    STARTING,
    [order('update', 'b', {}, { rollout: { paused: true } })],
  ],
  [
    'an open rollout of an image that its fleet has withdrawn',
    {
      open: running(),
      spec: { image: { fleet: 'os', repository: resolved('b').repository } },
      memory: {
        promotion: { fleet: 'os', requestUid: 'u', digest: digest('b'), stageOnly: false },
        rejectedDigests: [digest('b')],
      },
    },
    STARTING,
    [{ kind: 'rollback' }],
  ],
  ['an invalid edit to it', { open: running(), spec: { image: { ref: 'short' } } }, 'InvalidSpec', []],
  ['an invalid edit that pauses', { ...PAUSED_AND_INVALID, open: running() }, 'InvalidSpec', [{ kind: 'pause' }]],
  ['the same, once paused', { ...PAUSED_AND_INVALID, open: running({ status: { pause: {} } }) }, 'InvalidSpec', []],
  [
    'a pause that comes with a refused image',
    { ...MOVED, spec: PAUSED, open: running(), refusal: 'Not built for arm64.' },
    'InvalidSpec',
    [{ kind: 'pause' }],
  ],
  [
    'a moved tag while halted',
    { ...MOVED, open: running({ status: { phase: 'Halted' } }) },
    'RolloutHalted',
    [order('update', 'c')],
  ],
  ['a moved tag during a rollback', { ...MOVED, open: running({ isRollback: true }) }, 'RollingBack', []],
  ['a moved tag during an approved rollout', { ...MOVED, spec: MANUAL, open: running({ spec: MANUAL }) }, STARTING, []],
  [
    'a moved tag while held',
    { ...MOVED, ...AFTER_BASE, others: [base('False')], open: running(AFTER_BASE) },
    STARTING,
    [order('update', 'b', { heldBy: ['base'] })],
  ],
  ["the CLI's reboot", { open: running({ spec: { reboot: { id: 'x', keepImage: true } } }) }, STARTING, []],
  ['deletion mid-rollout', { ...DELETED, open: running() }, 'Deleting', [{ kind: 'abort' }]],
  [
    'deletion while aborting',
    { ...DELETED, open: running({ status: { waits: [wait('Aborting', '')] } }) },
    'Deleting',
    [],
  ],
  ['deletion at rest', DELETED, 'Deleting', [{ kind: 'release' }]],
  ['deletion with no node left', { ...DELETED, ...JOINER }, 'Deleting', [{ kind: 'removeFinalizer' }]],
])('%s', (_, given, reason, actions) => {
  test(`is ${reason}`, () => {
    const decision = decide(snapshot(given));
    expect(decision.actions).toMatchObject(actions);
    expect(decision.status.conditions.find(({ type }) => type === 'Ready').reason).toBe(reason);
  });

  test('is Current to kstatus only if it is Ready', () => {
    const { resource } = snapshot(given);
    const { status } = decide(snapshot(given));
    const holding = ['Ready', 'Reconciling', 'Stalled'].filter((type) => isTrue(status.conditions, type));
    expect(holding).toHaveLength(1);
    expect(kstatusOf({ ...resource, status }) === 'Current').toBe(holding[0] === 'Ready');
  });
});

test.each([
  ['Healthy', {}],
  ['TagResolutionError', { lookup: { problem: 'No such tag.' } }],
  ['NodeConflict', { node: { owner: 'other' } }],
  ['InvalidSpec', { open: running(), spec: { rollout: { paused: true } }, refusal: 'No.' }],
])('Degraded has the reason %s', (reason, given) => {
  expect(decide(snapshot(given)).status.conditions).toContainEqual(
    expect.objectContaining({ type: 'Degraded', reason }),
  );
});

test('time and lookups that find nothing new leave the status as it is', () => {
  const first = snapshot();
  const { status } = decide(first);
  expect(status).toMatchObject({ deployedDigest: digest('b'), updateAvailable: false });
  const later = {
    resource: { ...first.resource, status },
    nowMs: NOW_MS + 3_600_000,
    lookup: { image: resolved('b') },
  };
  expect(decide({ ...first, ...later })).toEqual({ status, actions: [], events: [] });
});

test('nextTagResolutionTime is kept ahead of the clock during a rollout, and goes with it', () => {
  const first = snapshot({ open: running() });
  const { status } = decide(first);
  const later = (changes) => decide({ ...first, resource: { ...first.resource, status }, ...changes }).status;
  expect(status.nextTagResolutionTime).toBe(ago(-300));
  expect(later({ nowMs: NOW_MS - 1_000 })).toEqual(status);
  expect(later({ nowMs: NOW_MS + 300_000 }).nextTagResolutionTime).toBe(ago(-600));
  expect(later({ temporal: { closedRollouts: [] } })).not.toHaveProperty('nextTagResolutionTime');
});

describe('a pause reason that is too long', () => {
  const long = `${'x'.repeat(198)}😀 and more`;

  test('is not clipped inside an emoji', () => {
    expect(parseRequest('pause', { reason: long }).value.reason).toBe(`${'x'.repeat(198)}…`);
  });

  test('causes no further write if an earlier release clipped it so', () => {
    const reason = `${long.slice(0, 199)}…`;
    const paused = {
      phase: 'Paused',
      pause: { reason, since: ago(5) },
      waits: [{ reason: 'Paused', message: reason }],
    };
    const first = snapshot({ open: running({ status: paused }) });
    const inUtf8 = (_, value) => (typeof value === 'string' ? Buffer.from(value).toString() : value);
    const stored = JSON.parse(JSON.stringify(decide(first).status), inUtf8);

    expect(stored.memory.pause.reason).toContain('\ufffd');
    expect(decide({ ...first, resource: { ...first.resource, status: stored } }).status).toEqual(stored);
  });
});

describe("when Temporal's database is lost", () => {
  const after = (open) => decide(snapshot({ ...BEHIND, memory: decide(snapshot({ open })).status.memory }));

  test('an image that was being rolled back is not rolled out again', () => {
    const { actions, status } = after(running({ isRollback: true }));
    expect(actions).toEqual([]);
    expect(status.conditions).toContainEqual(expect.objectContaining({ type: 'Stalled', reason: 'RolledBack' }));
  });

  test('a node that was skipped is left alone', () => {
    const { actions, status } = after(running({ skipped: ['n'] }));
    expect([actions, status.memory.skippedNodes]).toEqual([[], [{ name: 'n', uid: 'u' }]]);
  });

  test('a rollout that was paused starts paused', () => {
    const { actions } = after(running({ status: { pause: { by: 'sre', since: ago(5) } } }));
    expect(actions).toMatchObject([order('start', 'b', { paused: { by: 'sre' } })]);
  });
});

test.each([
  ['new counts', true, resourceWith('workers', {}, { memory: {}, updatedCount: 3 })],
  ['an edit', false, resourceWith('workers', {}, { memory: {} }, { generation: 3 })],
  ['an abort that another replica noted', false, resourceWith('workers', {}, { memory: { abortedGeneration: 2 } })],
  ['a new pool of the same name', false, resourceWith('workers', {}, { memory: {} }, { uid: 'new' })],
  ['deletion', false, undefined],
])('after %s, that a decision still stands is %s', async (_, stands, live) => {
  expect(await isCurrent({ find: async () => live }, resourceWith('workers', {}, { memory: {} }))).toBe(stands);
});

test('a condition keeps its transition time until its status changes', () => {
  const conditions = [{ type: 'Ready', status: 'True', lastTransitionTime: '2020-01-01T00:00:00Z' }];
  const condition = conditionMaker({ metadata: { generation: 4 }, status: { conditions } }, 1_500);
  const why = { reason: 'Because', message: '' };
  expect(condition('Ready', true, why)).toEqual({ ...conditions[0], ...why, observedGeneration: 4 });
  expect(condition('Ready', false, why)).toMatchObject({ status: 'False', lastTransitionTime: '1970-01-01T00:00:01Z' });
});

/** The poolState of a rollout that was started with this order, and ways to steer it. */
function rolloutOf({ pool, options }) {
  const imageOf = ({ spec }) => resolved(spec.image.ref.at(-1));
  const poolState = newPoolState(pool, { pool: 'workers', id: 'r', clusterUid: 'k' }, options, NOW_MS);
  poolState.image = imageOf(pool);
  return {
    poolState,
    request: (request) => applyRequest(poolState, request, NOW_MS),
    update: (order) => applySpec(poolState, { ...order, image: imageOf(order.pool) }, NOW_MS),
  };
}

const firstAction = (given) => decide(snapshot(given)).actions[0];

describe('a new image that reaches a rollout just after a rollback', () => {
  const after = (change) => {
    const { poolState, request, update } = rolloutOf(
      firstAction({ ...BEHIND, memory: { approvedImages: [resolved('a')] } }),
    );
    const order = firstAction({ ...MOVED, open: running() });
    request({ name: 'rollback' });
    update({ ...order, ...change });
    return [poolState.direction, poolState.image.digest];
  };

  test('is dropped if the controller sent it', () => expect(after({})).toEqual(['back', digest('b')]));
  test('turns it forward if a person did', () => expect(after({ options: {} })).toEqual(['forward', digest('c')]));
});

test.each([
  ['has left its pool', { node: { role: 'other', ours: { cordon: true } } }, 'Degraded'],
  ['is in a deleted pool', { ...DELETED, node: { ours: { cordon: true } } }, 'Reconciling'],
])('a node with our cordon that %s keeps its BootcNode, and is named', (_, given, type) => {
  const { actions, status } = decide(snapshot(given));
  expect(actions).toEqual([]);
  expect(status.conditions.find((each) => each.type === type)).toMatchObject({
    status: 'True',
    message: expect.stringMatching(/: n\. .*bootc-rollout release workers --node n$/),
  });
});

test.each([
  ['a rollout that has yet to admit it', briefOf(rolloutOf({ ...running(), options: { skip: ['n'] } }).poolState), 1],
  ['a rollout in which it was retried', {}, 0],
  ['a rollback that was never told of it', { isRollback: true }, 1],
])('a skipped node and %s', (_, { skipped = [], isRollback = false }, remembered) => {
  const { status } = decide(snapshot({ ...SKIPPED, open: running({ skipped, isRollback }) }));
  expect(status.memory.skippedNodes).toHaveLength(remembered);
});

const AWAITING = { spec: MANUAL, memory: { resolved: { ref: REF, image: resolved('c'), moved: true } } };

/** A rollout that waits for the approval of image c, and the controller's passes over it. */
function awaitingApproval() {
  const rollout = rolloutOf(firstAction(AWAITING));
  const { poolState } = rollout;
  const look = (given) => {
    const waits = poolState.consent.image ? [] : [wait('ImageApproval', '')];
    const open = { ...briefOf(poolState), status: statusWith({ image: poolState.image, waits }) };
    return decide(snapshot({ ...AWAITING, open, ...given })).actions;
  };
  const pass = (given) => look(given).forEach(rollout.update);
  return { ...rollout, look, pass, state: () => [poolState.image.digest.at(-1), poolState.consent.image] };
}

test.each([
  ['the policy becomes Automatic', { spec: {} }, true],
  ['the spec pins it', { ...MOVED, spec: { image: { ...MANUAL.image, ref: pinned('c') } } }, true],
  ['another field changes', { spec: { ...MANUAL, ...PAUSED } }, false],
])('an image that waits for approval, when %s', (_, given, isApproved) => {
  const { pass, state } = awaitingApproval();
  pass(given);
  expect(state()).toEqual(['c', isApproved]);
});

describe('while a moved tag waits for approval', () => {
  const OPTED_IN = { ...ASKING, spec: { ...MANUAL, rollout: { rebootOnRequest: true } } };
  const interim = (kind, spec = {}) => ({
    kind,
    options: { catchUp: true, needsApproval: false, nextImage: resolved('c') },
    pool: { spec: { image: { ref: image('b') }, ...spec } },
  });

  test.each([
    ['nothing happens', {}, []],
    ['a node joins', JOINER, [interim('update')]],
    ['a node joins before the rollout opens', { ...JOINER, open: undefined }, [interim('start')]],
    ['a node asks for a reboot', OPTED_IN, [interim('update', { reboot: { onlyRequested: true } })]],
    [
      'a node is rolled back by hand',
      { node: { booted: 'a', desired: 'b', rollback: { image: image('b'), imageDigest: digest('b') } } },
      [{ kind: 'skipNode', node: 'n' }],
    ],
    ['a node has yet to boot the approved image', { node: { booted: 'a', desired: 'b' } }, []],
    ['a node on a later image asks', { ...OPTED_IN, node: { ...ASKING.node, booted: 'd' } }, [order('update', 'c')]],
  ])('%s', (_, given, actions) => {
    expect(awaitingApproval().look(given)).toMatchObject(actions);
  });

  test('a catch-up goes on until the image is approved, even if the tag moves again', () => {
    const { pass, look, request, state } = awaitingApproval();
    pass(JOINER);
    expect(look(BEHIND)).toEqual([]);
    const again = { ...BEHIND, memory: { resolved: { ref: REF, image: resolved('d'), moved: true } } };
    pass(again);
    request({ name: 'approve', digest: digest('c') });
    request({ name: 'approve', batch: 1 });
    pass(again);
    expect(state()).toEqual(['b', true]);
    request({ name: 'approve', digest: digest('d') });
    pass(again);
    expect(state()).toEqual(['d', true]);
  });

  const CLEARED = { ...BEHIND, memory: { ...AWAITING.memory, clearedDigest: digest('c') } };
  function approvedCatchUp() {
    const rollout = awaitingApproval();
    rollout.pass(JOINER);
    rollout.request({ name: 'approve' });
    return rollout;
  }

  test.each([
    ['at once', {}],
    ['while a dependency holds the image', { spec: { ...MANUAL, ...AFTER_BASE.spec }, others: [base('False')] }],
  ])('a rollback %s withdraws the approval and leaves the catch-up alone', (_, given) => {
    const { poolState, pass, request, state } = approvedCatchUp();
    if (given.others) pass({ ...CLEARED, ...given });
    request({ name: 'rollback' });
    expect(poolState.notices.at(-1).message).toMatch(/refused: .*pause or abort.*sha256:c+ is withdrawn/);
    pass(CLEARED);
    expect([poolState.direction, poolState.next, ...state()]).toEqual(['forward', { image: resolved('c') }, 'b', true]);
  });

  test('a rollback that overtakes the approved image leaves it waiting', () => {
    const { look, pass, request, update, state } = approvedCatchUp();
    const [order] = look(BEHIND);
    request({ name: 'rollback' });
    update(order);
    pass(CLEARED);
    expect(state()).toEqual(['c', false]);
  });

  test('a catch-up that onFailure has turned around takes no approval', () => {
    const { poolState, pass, request } = awaitingApproval();
    pass(JOINER);
    beginRound(poolState, 'back', NOW_MS);
    pass(BEHIND);
    request({ name: 'approve' });
    expect([poolState.next, poolState.notices.at(-1).level]).toEqual([{ image: resolved('c') }, 'warning']);
  });

  test.each(['Halted', 'Paused'])('a rollout that a hook halted does not become a catch-up while %s', (phase) => {
    const { poolState, look } = awaitingApproval();
    const waits = [wait('HookFailed', ''), wait('ImageApproval', '')];
    const open = { ...briefOf(poolState), status: statusWith({ phase, image: poolState.image, waits }) };
    expect(look({ ...JOINER, open })).toEqual([]);
  });

  test('the approved image starts with its hooks, and from what the nodes have caught up on', () => {
    const { poolState, pass, state } = approvedCatchUp();
    poolState.flow.phase = 'rolling';
    poolState.members = {
      caughtUp: { id: '1', state: 'done', from: 0 },
      underWay: { id: '2', state: 'pending', from: 0 },
    };
    pass(BEHIND);
    expect([poolState.flow.phase, ...state()]).toEqual(['initialize', 'c', true]);
    expect(Object.values(poolState.members).map(({ from }) => from)).toEqual([undefined, 0]);
  });

  test('a catch-up shows the image that waits, and names it when it is approved', () => {
    const { poolState, pass, request } = awaitingApproval();
    const shown = () => [renderStatus(statusOf(poolState), VIEW), poolDetails(statusOf(poolState))];
    pass(JOINER);
    for (const text of shown()) expect(text).toContain(`bootc-rollout approve workers --digest ${digest('c')}`);
    request({ name: 'approve' });
    expect(poolState.notices.at(-1).message).toBe(`approve: ${digest('c')} may roll out.`);
    for (const text of shown()) expect(text).toMatch(/^(?![^]*--digest)[^]*c{12} is approved/);
  });

  test('an approval that comes just before a catch-up stands', () => {
    const { look, request, update, state } = awaitingApproval();
    const [order] = look(JOINER);
    request({ name: 'approve' });
    update(order);
    expect(state()).toEqual(['c', true]);
  });

  test.each([
    ['asks for approval again', [], true],
    ['passes on an approval that came last', [{ name: 'approve' }], false],
  ])('the end of a catch-up %s', (_, requests, needsApproval) => {
    const { poolState, pass, request } = awaitingApproval();
    pass(JOINER);
    requests.forEach(request);
    const closed = { ...finished({}), brief: briefOf(poolState) };
    expect(firstAction({ ...AWAITING, closed })).toMatchObject(order('start', 'c', { needsApproval, catchUp: false }));
  });
});

test("the first answer to a hub's request needs caches that have caught up, and a later count does not", () => {
  const answer = (requestUid, bootedCount) => ({ status: { promotion: { requestUid, bootedCount } }, actions: [] });
  expect(hasConsequences(answer('second', 3), answer('first', 3))).toBe(true);
  expect(hasConsequences(answer('second', 4), answer('second', 3))).toBe(false);
});
