import { describe, expect, it } from 'vitest';
import { OLD, story } from '../support/referee-story.js';

const zoned = () =>
  story({ maxUnavailable: 2, topologyKey: 'zone' })
    .node('a', { labels: { zone: 'east' } })
    .node('b', { labels: { zone: 'west' } });
const remembered = { 'f:metadata': { 'f:annotations': { 'f:phase': {} } } };
const NO_DISRUPT = 'karpenter.sh/do-not-disrupt';
const canary = {
  ours: ['canary'],
  annotations: { [NO_DISRUPT]: 'true' },
  fieldsV1: { 'f:metadata': { 'f:annotations': { [`f:${NO_DISRUPT}`]: {} } } },
};

const START = { kind: 'retarget', newRollout: true };
const failedAfter = (note) => story().takeOut('a').note(note).permit('a').goDown('a').comeUp('a', OLD);
const leftAndAdopted = (history) => history.node('a', { ours: ['cordon'] }).takeOut('a');

// prettier-ignore
const breaches = [
  [1, 'a second node out', /these were out: a/, story().takeOut('a').takeOut('b')],
  [1, 'a node out beside a NotReady one', /were out: c/, story().node('c', { ready: false }).idle().takeOut('a')],
  [1, 'the slot passed on beside a NotReady node', /were out: c/,
    story().reboot('a').node('c', { ready: false }).giveBack('a').takeOut('b')],
  [1, "a node out beside an admin's cordon that counts", /were out: c/,
    story({ countAsUnavailable: ['Cordoned'] }).node('c', { cordoned: true }).idle().takeOut('a')],
  [1, 'a budget that was lowered', /maxUnavailable 0/, story().note({ kind: 'budget', maxUnavailable: 0 }).takeOut('a')],
  [1, 'two zones at once', /another zone/, zoned().takeOut('a').takeOut('b')],
  [2, 'a permission with no cordon', /not cordoned/, story().permit('a')],
  [2, 'a permission over a pod', /shop\/web/, story().pod('web', { node: 'a' }).takeOut('a').permit('a')],
  [2, 'a permission on a stale report', /no current report/,
    story().takeOut('a').host('a', { isCurrent: false }).permit('a')],
  [2, 'a permission with another image staged', /no current report/,
    story().takeOut('a').host('a', { staged: OLD }).permit('a')],
  [2, 'a permission for a Node that was replaced', /replaced/, story().node('a', { uid: 'new' }).takeOut('a').permit('a')],
  [2, 'an eviction with no cordon', /evicted while/, story().pod('web', { node: 'a' }).pod('web', { evicted: true })],
  [2, 'a pod that is deleted', /not evicted/,
    story({ podsLeaveOnlyByEviction: true }).pod('web', { node: 'a' }).takeOut('a').pod('web', { terminating: 'now' })],
  [3, 'a second permission, unasked', /second time/, story().reboot('a', OLD).permit('a')],
  [3, 'the same in a slot that a new rollout has taken over', /second time/, failedAfter(START).permit('a')],
  [3, 'the same for a node that was left cordoned after a reset', /second time/,
    leftAndAdopted(failedAfter({ kind: 'reset' })).permit('a')],
  [3, 'the same if it was taken out after the start', /second time/, leftAndAdopted(story().note(START).reboot('a', OLD)).permit('a')],
  [3, 'the same if its first permission came long after the start', /second time/,
    leftAndAdopted(story().takeOut('a').note(START).idle().permit('a').goDown('a').comeUp('a', OLD)).permit('a')],
  [3, "a new rollout's second permission, after one of the earlier rollout's", /second time/,
    leftAndAdopted(leftAndAdopted(failedAfter(START)).permit('a').goDown('a').node('a', { bootID: 'third' }).report('a', OLD)).permit('a')],
  [3, 'two reboots on one permission', /twice/,
    story().takeOut('a').permit('a').host('a', { doing: 'Rebooting' }).comeUp('a', OLD).host('a', { doing: 'Rebooting' })],
  [3, 'a permission that is never revoked', /standing/, story().takeOut('a').permit('a').comeUp('a').giveBack('a')],
  [3, 'an uncordon before the daemon has answered', /revocation/,
    story().takeOut('a').permit('a').host('a', { state: 'Staged', isCurrent: false }).giveBack('a')],
  [4, 'a node back on the old image', /not run the target/, story().reboot('a', OLD).giveBack('a')],
  [4, 'a Ready from before the reboot', /dates from before/,
    story().takeOut('a').permit('a').goDown('a').report('a').giveBack('a')],
  [4, 'a Degraded node', /Degraded/, story().takeOut('a').permit('a').host('a', { degraded: true }).goDown('a').comeUp('a').giveBack('a')],
  [4, 'a DaemonSet that is not back', /shop\/agent/,
    story().pod('agent', { node: 'a', owner: 'DaemonSet' }).takeOut('a').permit('a').goDown('a')
      .pod('agent', { ready: false }).comeUp('a').giveBack('a')],
  [4, 'a DaemonSet whose pod ended in the shutdown and has no successor', /has not been replaced/,
    story().pod('agent', { node: 'a', owner: 'DaemonSet' }).takeOut('a').permit('a')
      .pod('agent', { ready: false, phase: 'Failed' }).pod('agent', { gone: true }).goDown('a').comeUp('a').giveBack('a')],
  [4, 'a node that was healthy too briefly', /only 1000 ms/, story({ minReadySeconds: 5 }).update('a')],
  [4, 'the same behind a broken watch', /only 1001 ms/, story({ minReadySeconds: 5 }).reboot('a').late(3_000).giveBack('a')],
  [4, 'the old image after a restart that kept the target', /Back in service/,
    story().takeOut('a').note({ kind: 'retarget' }).permit('a').goDown('a').comeUp('a', OLD).giveBack('a')],
  [4, 'the old image after a permission that came long after a rollback', /Back in service/,
    story().takeOut('a').note({ kind: 'retarget', rollback: true }).idle().permit('a').goDown('a').comeUp('a', OLD).giveBack('a')],
  [4, "the old image after the earlier rollout's permission", /Back in service/, leftAndAdopted(failedAfter(START)).giveBack('a')],
  [5, 'a start after too many failures', /had failed: a/,
    story({ maxUnavailable: 2, haltAfterFailures: 1 }).reboot('a', OLD).idle().takeOut('b')],
  [5, 'a failure that auto-repair hid', /had failed: a/,
    story({ haltAfterFailures: 1 }).takeOut('a').permit('a').node('a', { gone: true }).takeOut('b')],
  [5, 'the same for a permission well after a reset', /had failed: a/,
    story({ haltAfterFailures: 1 }).takeOut('a').note({ kind: 'reset' }).idle().permit('a').node('a', { gone: true }).takeOut('b')],
  [5, 'the same for a permission that crossed a new start', /had failed: a/,
    story({ haltAfterFailures: 1, writeLagMs: 2_000 }).takeOut('a').note({ kind: 'retarget' }).permit('a').node('a', { gone: true }).takeOut('b')],
  [6, 'a permission during a pause', /stopped/, story().takeOut('a').note({ kind: 'closed' }).permit('a')],
  [7, "an admin's cordon lifted", /someone else's/, story().node('a', { cordoned: true }).update('a')],
  [7, "an admin's taint removed", /taint gpu/,
    story().node('a', { taints: [{ key: 'gpu' }] }).reboot('a').node('a', { cordoned: false, ours: [], taints: [] })],
  [7, "an admin's annotation removed with a canary's", /do-not-disrupt/,
    story().node('a', { annotations: canary.annotations }).node('a', canary).node('a', { ours: [], annotations: {} })],
  [8, 'state on a Node', /phase/, story().node('a', { ours: ['slot'], fieldsV1: remembered })],
  [8, 'state on a BootcNode', /phase/, story().takeOut('a').host('a', { state: 'Booted', annotations: { phase: 'x' } })],
  [9, 'a permission while Prometheus is away', /could not be made/,
    story().takeOut('a').note({ kind: 'closed', unknown: true }).permit('a')],
  [10, 'a secret in a log', /the log/, story({ secrets: ['hunter2'] }).note({ kind: 'text', source: 'the log', text: 'a hunter2' })],
  [10, 'a secret in base64', /the history/,
    story({ secrets: ['hunter2'] }).note({ kind: 'text', source: 'the history', text: btoa('hunter2') })],
];

// prettier-ignore
const allowed = {
  'a deletion after a permission that crossed a reset':
    story({ haltAfterFailures: 1, writeLagMs: 2_000 }).takeOut('a').note({ kind: 'reset' }).permit('a').node('a', { gone: true }).takeOut('b'),
  'a node that turns NotReady after the grant': story().node('c', { ready: false }).takeOut('a'),
  'a NotReady node that is rolled back': story().takeOut('a').node('b', { ready: false }).takeOut('b'),
  'a canary that is in service while the next node is out, and is then unmarked':
    story().update('a').node('a', canary).takeOut('b').node('a', { ours: [], annotations: {} }),
  'a node whose report of health is held up until just before its uncordon':
    story({ minReadySeconds: 5 }).reboot('a').late(5_900).idle(5).giveBack('a'),
  'a node whose report of health is held up until after its uncordon':
    story({ minReadySeconds: 5 }).reboot('a').late(6_400).idle(5).giveBack('a'),
  'a slot that skipNode frees': story().reboot('a', OLD).note({ kind: 'skip', node: 'a' }).giveBack('a').update('b'),
  'a second permission after retryNode': story().reboot('a', OLD).note({ kind: 'retry', node: 'a' }).permit('a'),
  "a new rollout's first permission, after the earlier one's had crossed its start": leftAndAdopted(failedAfter(START)).permit('a'),
  'a permission that is revoked in time': story().takeOut('a').permit('a').host('a', { state: 'Staged' }).giveBack('a').update('a'),
  'a permission after the resume': story().note({ kind: 'closed' }).takeOut('a').note({ kind: 'open' }).permit('a'),
  'failures during a rollback': story({ maxUnavailable: 2, haltAfterFailures: 1 })
    .note({ kind: 'retarget', rollback: true }).reboot('a', OLD).idle().takeOut('b'),
  'a permission that crosses a rollback, and a host that stays on the old image': story().takeOut('a')
    .note({ kind: 'retarget', rollback: true }).permit('a').goDown('a').comeUp('a', OLD).giveBack('a'),
  'pods that need not leave': story({ skipPods: [{ matchLabels: { stay: 'yes' } }] })
    .pod('agent', { node: 'a', owner: 'DaemonSet' }).pod('cache', { node: 'a', labels: { stay: 'yes' } })
    .takeOut('a').pod('limpet', {}).pod('limpet', { node: 'a', tolerations: [{ operator: 'Exists' }] }).permit('a'),
};

describe('the referee', () => {
  it('finds nothing in a clean rollout, and tells what happened', () => {
    const clean = story().pod('web', { node: 'b' }).update('a').takeOut('b').pod('web', { evicted: true, gone: true });
    expect(clean.update('b').update('c').check({ ended: true })).toEqual({
      violations: [],
      cordonOrder: ['a', 'b', 'c'],
      permissions: new Map(Object.entries({ a: 1, b: 1, c: 1 })),
      peakOut: 1,
    });
  });

  it.each(breaches)('catches a breach of rule %i: %s', (rule, _, message, history) => {
    expect(history.check().violations).toEqual([
      expect.objectContaining({ rule, message: expect.stringMatching(message) }),
    ]);
  });

  it.each(Object.entries(allowed))('allows %s', (_, history) => {
    expect(history.check().violations).toEqual([]);
  });

  it("catches a canary's annotations at the end", () => {
    expect(story().update('a').node('a', canary).check({ ended: true }).violations).toEqual([
      { rule: 7, node: 'a', message: 'Our canary is left on it.' },
    ]);
  });

  it('catches leftovers at the end, except the cordon of a node that the summary names', () => {
    const failed = story()
      .reboot('a', OLD)
      .node('a', { ours: ['cordon'] });
    expect(failed.check({ ended: true }).violations).toEqual([
      { rule: 7, node: 'a', message: 'Our cordon is left on it.' },
    ]);
    expect(failed.check({ ended: true, leftCordoned: ['a'] }).violations).toEqual([]);
    expect(
      failed
        .note({ kind: 'retarget' })
        .permit('a')
        .check({ ended: true, leftCordoned: ['a'] }).violations,
    ).toEqual([{ rule: 7, node: 'a', message: 'A permission to reboot is left on it.' }]);
  });
});
