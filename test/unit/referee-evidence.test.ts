import { describe, expect, it } from 'vitest';
import { claimOfResource, claimOfSummary } from '../../sandbox/referee/claims.js';
import { REMOVAL_TAINTS } from '../../sandbox/referee/facts.js';
import { NEW, OLD, story } from '../support/referee-story.js';

const [oldDigest, newDigest] = [OLD, NEW].map((image) => image.split('@')[1]);
const DOWN = { ready: false };
const CRASHING = { node: 'a', ready: false, crashing: true };
const PREEMPTED = { taints: [{ key: 'cloud.google.com/impending-node-termination' }] };

/** Node a is updated, and a pod of the workload is healthy on node c. */
const updated = (terms?) =>
  story({ maxUnavailable: 2, ...terms })
    .pod('web-c', { node: 'c' })
    .update('a');
const CANARY = { batches: [{ size: 1, soakSeconds: 30 }, {}] };
/** With these, only the end of the soak tells the referee when a grant was made. */
const SLOW_GRANTS = { ...CANARY, grantLagMs: 600_000 };
const AUTOMATIC = { onFailure: 'Rollback', failureGraceSeconds: 30, rebootTimeoutSeconds: 60 };
const rollBack = (history) => history.host('a', { desired: OLD });
const vanishes = (history) => history.takeOut('b').permit('b').goDown('b').node('b', { gone: true });
const registers = (history) =>
  history
    .node('b', { uid: 'again', cordoned: false, ours: [], bootID: 'second', gone: false })
    .host('b', { nodeUid: 'again', booted: NEW, bootId: 'second', doing: 'Idle' });

// prettier-ignore
const evidenceCases = [
  ['a slot beside an updated node that is NotReady', /updated node a was unhealthy/,
    updated().node('a', DOWN).idle().takeOut('b'),
    updated().node('a', DOWN).takeOut('b')],
  ['a slot beside an updated node that is Degraded', /updated node a was unhealthy/,
    updated().host('a', { degraded: true }).idle().takeOut('b'),
    updated().host('a', { degraded: true }).idle().host('a', { degraded: false }).takeOut('b')],
  ['a permission beside an unhealthy node, unless it was preempted', /Permitted to reboot while the updated node a/,
    updated().takeOut('b').node('a', DOWN).idle().permit('b'),
    updated().takeOut('b').node('a', { ...DOWN, ...PREEMPTED }).idle().permit('b')],
  ['a slot that is not for a retry', /was unhealthy/,
    updated().node('a', DOWN).idle().note({ kind: 'retry', node: 'c' }).takeOut('b'),
    updated().node('a', DOWN).idle().note({ kind: 'retry', node: 'b' }).takeOut('b')],
  ['a slot that is not for a newer image', /was unhealthy/,
    updated().node('a', DOWN).idle().takeOut('b'),
    updated().node('a', DOWN).idle().host('b', { desired: 'registry.test/os@sha256:next' }).takeOut('b')],
  ['a slot that is not for a rollback', /was unhealthy/,
    updated().update('b').node('a', DOWN).idle().takeOut('c'),
    updated().update('b').node('a', DOWN).idle().host('b', { desired: OLD }).takeOut('b')],
  ['a slot after more relapses than the pool tolerates', /was unhealthy/,
    updated({ haltAfterFailures: 1 }).node('a', DOWN).idle(200).takeOut('b'),
    updated({ haltAfterFailures: 2 }).node('a', DOWN).idle(200).takeOut('b')],
  ['a slot beside a pod that crashes on updated nodes only', /shop\/web-a crashed on the updated node a/,
    updated().pod('web-a', CRASHING).idle().takeOut('b'),
    updated().pod('web-a', CRASHING).pod('web-c', { ...CRASHING, node: 'c' }).idle().takeOut('b')],
  ['a slot beside a workload that nobody dismissed', /crashed/,
    updated().note({ kind: 'dismiss' }).pod('web-a', CRASHING).idle().takeOut('b'),
    updated().pod('web-a', CRASHING).idle().note({ kind: 'dismiss' }).takeOut('b')],
  ['a slot beside a pod that is past starting', /stayed unready/,
    updated({ longestPodStartMs: 20_000 }).pod('web-a', { node: 'a', ...DOWN }).idle(30).takeOut('b'),
    updated({ longestPodStartMs: 20_000 }).pod('web-a', { node: 'a', ...DOWN }).idle(15).takeOut('b')],
  ['a slot for a node that is being deleted', /being removed/,
    story().node('a', { deletionTimestamp: 'now' }).idle().takeOut('a'),
    story().node('a', { deletionTimestamp: 'now' }).takeOut('a')],
  ...REMOVAL_TAINTS.map((key) => [`a slot for a node with the taint ${key}`, /being removed/,
    story().node('a', { taints: [{ key }] }).idle().takeOut('a'),
    story().node('a', { taints: [{ key: 'gpu' }] }).idle().takeOut('a')]),

  ['more nodes at once than the batch has', /not all back in service/,
    story({ maxUnavailable: 2, ...CANARY }).takeOut('a').takeOut('b'),
    story({ maxUnavailable: 2, batches: [{ size: 2 }, {}] }).takeOut('a').takeOut('b')],
  ['a soak that is cut short', /of its soak to go/,
    updated(CANARY).idle(20).takeOut('b'),
    updated(CANARY).idle(30).takeOut('b')],
  ["a second batch's soak that is cut short", /beyond batch 1/,
    updated({ batches: [{ size: 1 }, ...CANARY.batches] }).update('b').takeOut('c'),
    updated({ batches: [{ size: 1 }, ...CANARY.batches] }).update('b').idle(30).takeOut('c')],
  ['a batch that passes although its canary was removed in the soak', /beyond batch 0/,
    updated(CANARY).node('a', { gone: true }).idle(40).update('b').takeOut('c'),
    updated(CANARY).idle(40).node('a', { gone: true }).update('b').takeOut('c')],
  ['a batch that passes although its canary died in the soak', /was unhealthy/,
    updated(SLOW_GRANTS).node('a', DOWN).idle(30).takeOut('b'),
    updated(SLOW_GRANTS).idle(30).node('a', DOWN).idle().takeOut('b')],
  ['a batch that passes with a relapsed node', /was unhealthy/,
    updated(CANARY).node('a', DOWN).idle(200).takeOut('b'),
    updated(CANARY).node('a', DOWN).idle(200).note({ kind: 'skip', node: 'a' }).takeOut('b')],

  ['a rollback in a pool that halts', /unasked/,
    rollBack(updated({ onFailure: 'Halt' })),
    rollBack(updated({ onFailure: 'Halt' }).note({ kind: 'retarget', rollback: true }))],
  ['a rollback over a blip', /no evidence against sha256:new/,
    rollBack(updated(AUTOMATIC).node('a', DOWN).idle(5).node('a', { ready: true }).idle(60)),
    rollBack(updated(AUTOMATIC).node('a', DOWN).idle(30).node('a', { ready: true }))],
  ['a rollback over a preemption', /no evidence/,
    rollBack(updated(AUTOMATIC).update('b').node('b', { ...DOWN, ...PREEMPTED }).idle(60)),
    rollBack(updated(AUTOMATIC).update('b').node('b', DOWN).idle(60))],
  ['a rollback over a Node that registered again', /no evidence/,
    rollBack(registers(vanishes(updated(AUTOMATIC))).idle(90)),
    rollBack(vanishes(updated(AUTOMATIC)).idle(30))],
  ['a rollback over a reboot that still has time', /no evidence/,
    rollBack(updated(AUTOMATIC).takeOut('b').permit('b').goDown('b').idle(40)),
    rollBack(updated(AUTOMATIC).takeOut('b').permit('b').goDown('b').idle(60))],
  ['a rollback over an app that fails on old nodes too', /no evidence/,
    rollBack(updated(AUTOMATIC).pod('web-c', { ...CRASHING, node: 'c' }).pod('web-a', CRASHING).idle(60)),
    rollBack(updated(AUTOMATIC).pod('web-a', CRASHING).idle(60))],
  ['a rollback with no failed analysis', /no evidence/,
    rollBack(updated(AUTOMATIC).note({ kind: 'blame', digest: oldDigest })),
    rollBack(updated(AUTOMATIC).note({ kind: 'blame', digest: newDigest }))],
];

function summarize(history, phase, { done = 0, ...more } = {}) {
  const finishedAt = new Date(history.now().atMs).toISOString();
  const rejectedDigest = phase === 'RolledBack' ? newDigest : undefined;
  const lists = { skipped: [], unreached: [], conflicts: [], differences: [] };
  const summary = { phase, finishedAt, rejectedDigest, image: { digest: newDigest }, counts: { total: 3, done } };
  return history.note(claimOfSummary({ ...summary, ...lists, ...more }));
}

function publish(history, ready, more = {}) {
  const status = { conditions: [{ type: 'Ready', status: ready }], targetDigest: newDigest, ...more };
  return history.note({ ...claimOfResource(status), madeAtMs: history.now().atMs });
}

const twoOfThree = () => story().update('a').update('b').idle();
const oneOfThree = () => story().update('a').idle();
const everyNode = () => twoOfThree().update('c').idle();
const conflicts = ['a', 'b', 'c'].map((node) => ({ node, pool: 'other' }));
const namesA = { differences: [{ nodes: ['a'] }] };

// prettier-ignore
const claimCases = [
  ['Succeeded with a node on the old image', /does not say that it runs sha256:old/,
    summarize(twoOfThree(), 'Succeeded'),
    summarize(twoOfThree(), 'Succeeded', { skipped: ['c'] })],
  ['Succeeded with a node that joined in good time', /has reported no image/,
    summarize(everyNode().node('d', {}).idle(), 'Succeeded'),
    summarize(everyNode().node('d', {}), 'Succeeded')],
  ["Succeeded in a pool whose nodes are all another's", /runs sha256:old/,
    summarize(twoOfThree(), 'Succeeded', { conflicts, counts: { total: 0, done: 0 } }),
    summarize(twoOfThree(), 'Succeeded', { conflicts: conflicts.slice(2) })],
  ['a count of nodes that are not done', /counts 3 as done, but 2 are/,
    summarize(twoOfThree(), 'Succeeded', { skipped: ['c'], done: 3 }),
    summarize(twoOfThree(), 'Succeeded', { skipped: ['c'], done: 2 })],
  ['RolledBack with a dead node that is not named', /does not say that it runs sha256:new/,
    summarize(oneOfThree().node('a', DOWN).idle(), 'RolledBack'),
    summarize(oneOfThree().node('a', DOWN).idle(), 'RolledBack', namesA)],
  ['RolledBack with a Ready node on the rejected image', /Ready on the rejected image/,
    summarize(oneOfThree(), 'RolledBack', namesA),
    summarize(oneOfThree().host('a', { booted: OLD }).idle(), 'RolledBack', { done: 3 })],
  ['Ready with a node on the old image', /resource \(Ready\) does not say/,
    publish(twoOfThree(), 'True'),
    publish(twoOfThree(), 'True', { memory: { skippedNodes: [{ name: 'c' }] } })],
  ['a deployedDigest that no node runs', /sha256:new is deployed/,
    publish(story().idle(), 'False', { deployedDigest: newDigest }),
    publish(story().idle(), 'False', { deployedDigest: oldDigest })],
];

describe.each([
  [12, evidenceCases],
  [13, claimCases],
])('rule %i', (rule, cases) => {
  it.each(cases)('catches %s, and passes the nearest legal case', (_, message, breach, legal) => {
    expect(breach.check().violations).toEqual([
      expect.objectContaining({ rule, message: expect.stringMatching(message) }),
    ]);
    expect(legal.check().violations).toEqual([]);
  });
});

it('catches a rollout that succeeds past an updated node that is unhealthy', () => {
  const ended = (history) => summarize(history, 'Succeeded').check().violations;
  expect(ended(everyNode().node('a', DOWN).idle())).toEqual([
    { rule: 12, node: '', message: 'The rollout succeeded while the updated node a was unhealthy.' },
  ]);
  expect(ended(everyNode().node('a', DOWN))).toEqual([]);
});

it('no longer counts a deleted Node as failed once it has registered again, healthy', () => {
  const deleted = () => vanishes(story({ haltAfterFailures: 1 }));
  expect(deleted().idle().takeOut('c').check().violations).toEqual([expect.objectContaining({ rule: 5 })]);
  expect(registers(deleted()).idle().takeOut('c').check().violations).toEqual([]);
});
