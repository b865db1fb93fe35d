import { describe, expect, test } from 'vitest';
import { errorFromReply, KubeError } from '../../adapters/kube/errors.js';
import { meaningOf } from '../../adapters/kube/eviction.js';
import { escapeMarkdown, poolDetails } from '../../model/status/details.js';
import { SKIP_DRAIN_LABELS } from '../../model/api/names.js';
import { blockerAmong, likelyToLeave, mustLeave, refusalAmong } from '../../model/kube/drain.js';
import {
  bootedImage,
  describesNode,
  hasLeftovers,
  hasStaged,
  runsTarget,
  targetAt,
} from '../../model/node/predicates.js';
import { targetFor } from '../../model/node/target.js';
import { couldMoveTo, hasRoomFor } from '../../model/kube/placement.js';
import { quantity } from '../../model/kube/quantity.js';
import { bootcNodeOn, NEW, nodeView, nodeViews, OLD, pinned, podView, poolWith, simulate } from '../support/model.js';

const pod = (rest = {}) => podView('web', 'here', rest);

describe('a drain', () => {
  const { drain } = poolWith().spec.rollout;
  const daemon = { controller: { apiVersion: 'apps/v1', kind: 'DaemonSet', name: 'logs' } };

  test.each([
    ['an ordinary pod', {}, {}, true],
    ['a mirror pod', { mirror: true }, {}, false],
    ["a DaemonSet's pod", daemon, {}, false],
    ['the pod of a deleted DaemonSet', daemon, { daemonSetExists: () => false }, true],
    ["a DaemonSet's finished pod", { ...daemon, finished: true }, {}, true],
    ["another API's DaemonSet", { controller: { ...daemon.controller, apiVersion: 'apps.kruise.io/v1' } }, {}, true],
    ['a pod in skipPods', {}, { drain: { ...drain, skipPods: [{ matchLabels: { app: 'web' } }] } }, false],
    ['a pod of ours that skips drains', { labels: SKIP_DRAIN_LABELS, ignoresCordon: true }, {}, false],
    ['one that the cordon would keep out', { labels: SKIP_DRAIN_LABELS }, {}, true],
    ['one with no controller', { labels: SKIP_DRAIN_LABELS, ignoresCordon: true, controller: undefined }, {}, true],
    ["another's pod with that label", { labels: { 'bootc.dev/skip-drain': 'true' }, ignoresCordon: true }, {}, true],
    ['a terminating pod', { deletionMs: 5 }, {}, true],
    ['one long overdue on a dead kubelet', { deletionMs: 5 }, { abandonBeforeMs: 6 }, false],
    ['a tolerator from before the cordon', { ignoresCordon: true }, { earlyTolerators: [pod().uid] }, true],
    ['a tolerator that came after it', { ignoresCordon: true }, { earlyTolerators: [] }, false],
  ])('whether %s must leave', (_, fields, rules, expected) => {
    expect(mustLeave(pod(fields), { drain, daemonSetExists: () => true, ...rules })).toBe(expected);
  });

  test.each([
    [{ hasEmptyDir: true }, { deleteEmptyDirData: false }, 'emptyDir'],
    [{ controller: undefined }, { force: false }, 'no controller'],
    [{ controller: undefined, hasEmptyDir: true }, {}, undefined],
    [{ controller: undefined, finished: true }, { force: false }, undefined],
  ])('a pod with %j under %j is refused for: %s', (fields, settings, why) => {
    expect(refusalAmong([pod(fields)], { ...drain, ...settings })?.message).toEqual(
      why && expect.stringContaining(why),
    );
  });

  test('a terminating pod still blocks its node, but is in no forecast', () => {
    const [ending, ended] = [pod({ deletionMs: 1 }), pod({ finished: true })];
    expect([blockerAmong([ending], [{}])?.reason, blockerAmong([ended], [{}])]).toEqual(['BlockingPod', undefined]);
    expect(likelyToLeave([ending, ended, pod(daemon), pod()], drain)).toEqual([pod()]);
  });
});

describe('the answer to an eviction', () => {
  const status = (message: string, reason?: string) =>
    JSON.stringify({ kind: 'Status', message, details: reason && { causes: [{ reason, message: 'budget web' }] } });
  const budget = { kind: 'budget', message: 'budget web' };

  test.each([
    ['the pod is gone', 404, status('not found'), undefined, { kind: 'gone' }],
    ['a budget is used up', 429, status('Cannot evict', 'DisruptionBudget'), undefined, budget],
    ["a budget's status lags", 429, status('Cannot evict', 'DisruptionBudget'), '10', budget],
    [
      'the server is overloaded',
      429,
      'Too many requests, please try again later.\n',
      '3',
      { kind: 'later', afterMs: 3_000 },
    ],
    ['the namespace is ending', 403, status('forbidden', 'NamespaceTerminating'), undefined, { kind: 'later' }],
    ['a budget is overdrawn', 403, status('forbidden', 'DisruptionBudget'), undefined, budget],
    ['RBAC or admission refuses', 403, status('forbidden'), undefined, { kind: 'denied' }],
    ['budgets overlap', 500, status('This pod has more than one PodDisruptionBudget'), undefined, { kind: 'budget' }],
    ['the server fails', 500, status('etcd timed out'), undefined, { kind: 'later' }],
    ['a precondition fails', 409, status('UID in precondition'), undefined, { kind: 'later', afterMs: 1_000 }],
    ['the names differ', 400, status('name in URL does not match'), undefined, { kind: 'denied' }],
    ['a token has expired', 401, status('Unauthorized'), undefined, { kind: 'later' }],
  ])('%s', (_, code, body, retryAfter, expected) => {
    expect(meaningOf(errorFromReply(code, body, retryAfter))).toMatchObject(expected);
  });

  test('no answer at all', () => expect(meaningOf(new KubeError('timed out', 0)).kind).toBe('later'));
});

describe('placement', () => {
  const tainted = (effect: string) => ({ taints: [{ key: 'gpu', value: 'big', effect }] });
  const needing = (operator: string, ...values: string[]) => ({
    nodeAffinity: [{ matchExpressions: [{ key: 'cores', operator, values }] }],
  });
  const eightCores = { labels: { cores: '8' } };

  test.each([
    [{}, {}, true],
    [{ node: 'there' }, {}, false],
    [{}, { ready: false }, false],
    [{}, { cordoned: true }, false],
    [{ nodeSelector: { cores: '4' } }, eightCores, false],
    [{}, tainted('NoSchedule'), false],
    [{}, tainted('PreferNoSchedule'), true],
    [{ tolerations: [{ operator: 'Exists' }] }, tainted('NoExecute'), true],
    [{ tolerations: [{ key: 'gpu', value: 'big' }] }, tainted('NoSchedule'), true],
    [{ tolerations: [{ key: 'gpu', value: 'small' }] }, tainted('NoSchedule'), false],
    [{ tolerations: [{ key: 'gpu', operator: 'Exists', effect: 'NoExecute' }] }, tainted('NoSchedule'), false],
    [needing('Gt', '4'), eightCores, true],
    [needing('Lt', '4'), eightCores, false],
    [needing('NotIn', '8'), eightCores, false],
    [{ nodeAffinity: [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: ['here'] }] }] }, {}, false],
  ])('a pod with %j could move to a node with %j: %s', (fields, node, expected) => {
    expect(couldMoveTo(pod(fields), nodeView('there', node))).toBe(expected);
  });

  test('finished pods take no room', () => {
    const requests = { cpu: 3, memory: 0 };
    const fits = (finished: boolean) => hasRoomFor(pod({ requests }), nodeView('there'), [pod({ requests, finished })]);
    expect([fits(true), fits(false)]).toEqual([true, false]);
  });

  test.each([
    ['250m', 0.25],
    ['2', 2],
    ['1.5Gi', 1.5 * 2 ** 30],
    ['1e3', 1_000],
    ['2E', 2e18],
    [undefined, 0],
  ])('the quantity %s', (text, expected) => expect(quantity(text)).toBe(expected));
});

describe("a node's state", () => {
  const target = targetAt(pinned(NEW));
  const idle = bootcNodeOn('a', OLD);
  const isStaged = { type: 'Idle', status: 'False', reason: 'Staged' };
  const staged = (status = {}, spec = {}) => ({
    ...idle,
    spec: { ...idle.spec, desiredImage: pinned(NEW), ...spec },
    status: {
      ...idle.status,
      staged: { image: pinned(NEW), imageDigest: NEW.digest },
      conditions: [isStaged],
      ...status,
    },
  });

  test.each([
    ['it has', staged(), true],
    ['the report is about an earlier spec', staged({ observedGeneration: 0 }), false],
    ['another image is staged', staged({ staged: idle.status?.booted }), false],
    ['the spec asks for another', staged({}, { desiredImage: pinned(OLD) }), false],
    ['it is Degraded', staged({ conditions: [isStaged, { type: 'Degraded', status: 'True' }] }), false],
  ])('hasStaged when %s', (_, bootcNode, expected) => expect(hasStaged(bootcNode, target)).toBe(expected));

  test.each([
    ["somebody else's cordon", { cordoned: true }, idle, false],
    ['our cordon', { ours: { cordon: true } }, idle, true],
    ['a permission that stands', {}, staged({}, { desiredImageState: 'Booted' }), true],
    ['a Booted that permits nothing', {}, { ...idle, spec: { ...idle.spec, desiredImageState: 'Booted' } }, false],
    ["bootc-operator's slot", {}, { ...idle, metadata: { annotations: { 'bootc.dev/in-reboot-slot': '' } } }, true],
  ])('hasLeftovers with %s', (_, node, bootcNode, expected) => {
    expect(hasLeftovers(nodeView('a', node), bootcNode)).toBe(expected);
  });

  test("a target is the architecture's own digest, or the index's if it must be signed", () => {
    const index = { ...NEW, architectures: { arm64: OLD.digest } };
    const images = [
      targetFor(index, 'arm64', false),
      targetFor(index, 'arm64', true),
      targetFor(index, 'amd64', false),
    ];
    expect(images.map((each) => each?.image)).toEqual([pinned(OLD), pinned(NEW), undefined]);
    expect([runsTarget(idle, images[1]!), runsTarget(idle, { ...images[1]!, rebootId: 'again' })]).toEqual([
      true,
      false,
    ]);
  });

  test.each(['lan:5000/os', 'lan:5000/os:stable', `lan:5000/os:stable@${OLD.digest}`])('%s is pinned', (image) => {
    const bootcNode = { ...idle, status: { booted: { image, imageDigest: OLD.digest } } };
    expect(bootedImage(bootcNode)).toBe(`lan:5000/os@${OLD.digest}`);
  });

  test('a BootcNode does not speak for the replacement of its Node', () => {
    const owned = { ...idle, metadata: { ...idle.metadata, ownerReferences: [{ kind: 'Node', uid: 'first' }] } };
    expect([describesNode(owned, 'first'), describesNode(owned, 'second')]).toEqual([true, false]);
  });
});

describe('details for Temporal Web', () => {
  test.each([
    ['[x](http://a.example)', '\\[x\\](http\\://a\\.example)'],
    ['<img> | `a`\n# b', '\\<img\\> \\| \\`a\\` \\# b'],
    // Temporal Web would show a backslash before this one.
    ['os@sha256', 'os@sha256'],
    ['x'.repeat(400), `${'x'.repeat(149)}…${'x'.repeat(150)}`],
  ])('text stays text: %#', (text, expected) => expect(escapeMarkdown(text)).toBe(expected));

  test('a large pool shows its counts and 30 nodes', async () => {
    const rollout = simulate({ nodes: nodeViews(80) });
    await rollout.run(() => rollout.status().counts.staging === 50);
    const details = poolDetails(rollout.status());
    expect(details).toContain('80 nodes (29 pending, 50 staging, 1 active), 1 of 1 slots');
    expect(details.match(/^- \*\*node/gm)).toHaveLength(30);
    expect(details).toContain('and 21 more');
  });

  test('they show the command that clears a wait, and the answer to a signal', async () => {
    const rollout = simulate({ nodes: nodeViews(1), rollout: { gates: ['signoff'] } });
    rollout.ask({ name: 'skipNode', node: 'nobody' });
    await rollout.run();
    expect(poolDetails(rollout.status())).toMatch(
      /Try: bootc-rollout clear-gate workers signoff\n[^]*skipNode was refused/,
    );
  });
});
