import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { WORKER_POD_LABELS } from '../../model/names.js';
import { POD_ANNOTATIONS } from '../../sandbox/fleet.js';
import { answer, serveInTest } from '../support/http-server.js';
import { startPrometheus } from '../support/prometheus.js';
import { useTheatre } from '../support/scene.js';
import { eventually } from '../support/wait.js';

const theatre = useTheatre();
const HOUR_MS = 3_600_000;
const at = (offsetMs: number) => new Date(Date.now() + offsetMs).toISOString();

describe.concurrent('batches', () => {
  test('hold at the partition, and a bare approve releases only the batch that waits', async () => {
    const rollout = { maxUnavailable: 4, batches: [{ size: 1 }, { size: '50%' }, {}], batchPartition: 0 };
    const scene = await theatre.scene({ nodes: 4, rollout });
    await scene.start();

    expect((await scene.untilWait('Approval')).message).toBe('Batch 1 needs approval.');
    expect(scene.reboots()).toEqual([1, 0, 0, 0]);

    await theatre.rollouts.approve(scene.pool);
    await scene.until(({ waits }) => waits[0]?.message === 'Batch 2 needs approval.');
    expect(scene.reboots()).toEqual([1, 1, 1, 0]);
    const wrong = await theatre.rollouts.request(scene.pool, { name: 'approve', digest: theatre.nextImage.digest });
    expect(wrong.level).toBe('warning');

    await scene.update({ batchPartition: 2 });
    await scene.finish();
  });

  test('begin again for a new image, with approvals and gates reset', async () => {
    const scene = await theatre.scene({
      nodes: 2,
      rollout: { batches: [{ size: 1 }, {}], batchPartition: 0, gates: ['qa'] },
    });
    await scene.start();
    await scene.untilWait('Gate');
    await scene.until(({ counts }) => counts.staged === 2);
    expect(scene.reboots()).toEqual([0, 0]);
    await theatre.rollouts.clearGate(scene.pool, 'qa');
    await scene.untilWait('Approval');

    await scene.referee.note({ kind: 'retarget' });
    await scene.update({}, { image: { ref: theatre.nextImage.ref } });

    await scene.untilWait('Gate');
    await theatre.rollouts.clearGate(scene.pool, 'qa');
    await scene.until(({ waits, counts }) => waits[0]?.reason === 'Approval' && counts.done === 1);
    expect(scene.digests()).toEqual([theatre.nextImage.digest, theatre.oldImage.digest]);
    await theatre.rollouts.approve(scene.pool);
    await scene.finish();
  });

  test('roll a pool that is too small for them, and soak after each', async () => {
    const scene = await theatre.scene({
      nodes: 2,
      rollout: { batches: [{ size: '10%', soakSeconds: 3 }, { size: '40%' }, { size: 5 }, {}] },
    });
    await scene.start();

    await scene.finish();

    const { events } = await theatre.client.workflow.getHandle(`node/${scene.names[0]}`).fetchHistory();
    const { seconds, nanos } = events.findLast((event) => event.activityTaskCompletedEventAttributes).eventTime;
    const releasedAt = Number(seconds) * 1000 + Math.floor(nanos / 1e6);
    const { phases } = await theatre.rollouts.story(scene.names[1]);
    const drainedAt = Date.parse(phases.find(({ phase }) => phase === 'Draining').at);
    expect(drainedAt).toBeGreaterThanOrEqual(releasedAt + 3000);
  });

  test('pass only when the workloads that they evicted are ready again', async () => {
    const scene = await theatre.scene({ nodes: 2, rollout: { batches: [{ size: 1 }, {}] } });
    const [first] = scene.names;
    await scene.deployment({ replicas: 1, nodeSelector: { 'kubernetes.io/hostname': first } });
    const [host] = scene.fleet.nodes;
    host.neverReturn();
    await scene.start();
    await eventually(() => host.reboots === 1);
    const [{ metadata }] = await scene.pods();
    const setBroken = (value) =>
      theatre.kube.patch(paths.pods(scene.pool, metadata.name), {
        metadata: { annotations: { [POD_ANNOTATIONS.neverReady]: value } },
      });
    await setBroken('true');
    host.bringBack();

    await scene.until(({ waits }) => waits[0]?.reason === 'Workloads' && waits[0].message.includes('/ReplicaSet/web-'));
    expect(scene.reboots()).toEqual([1, 0]);

    await setBroken(null);
    await scene.finish();
  });
});

describe.concurrent('windows', () => {
  test('no node starts so late that it would not finish', async () => {
    const scene = await theatre.scene({
      nodes: 2,
      node: { rebootMs: 15_000 },
      rollout: { batches: [{ size: 1 }, {}], batchPartition: 0 },
    });
    await scene.start();
    await scene.untilWait('Approval');

    await scene.update({ freezes: [{ from: at(14_000), to: at(HOUR_MS) }], batchPartition: 1 });

    await scene.untilWait('WindowTooShort');
    expect(scene.referee.cordonOrder()).toEqual([scene.names[0]]);
  });

  test('a closed window stages, says when it opens, adds no history, and yields to expedite', async () => {
    const opens = new Date(Date.now() + 3 * HOUR_MS);
    opens.setUTCSeconds(0, 0);
    const scene = await theatre.scene({
      nodes: 2,
      rollout: { windows: [{ start: opens.toISOString().slice(11, 16), length: '1h' }] },
    });
    await scene.referee.note({ kind: 'closed' });
    await scene.start();

    const status = await scene.until((status) => status.counts.staged === 2 && status);

    expect(status).toMatchObject({ phase: 'Waiting', waits: [{ reason: 'Window' }], nextWindow: opens.toISOString() });
    const { events } = await scene.handle.fetchHistory();
    const fired = events.filter((event) => event.timerFiredEventAttributes);
    const longest = Math.max(
      ...events.map((event) => Number(event.timerStartedEventAttributes?.startToFireTimeout.seconds ?? 0)),
    );
    expect([fired.length, Math.round(longest / 3600)]).toEqual([0, 3]);

    await scene.referee.note({ kind: 'open' });
    await theatre.rollouts.expedite(scene.pool, at(HOUR_MS), { by: 'on-call', reason: 'CVE' });
    await scene.finish();
    expect((await scene.status()).notices[0].message).toContain('expedite by on-call (CVE)');
  });

  test('a freeze that begins mid-drain restores the node, and its end lets the rollout go on', async () => {
    const scene = await theatre.scene({ nodes: 1 });
    const unblock = await scene.blockDrainOf(scene.names[0]);
    await scene.start();
    await scene.untilNodeWait('DisruptionBudget');
    const from = at(1000);

    await scene.update({ freezes: [{ from, to: at(HOUR_MS) }] });

    await scene.until(({ waits, slots }) => waits[0]?.reason === 'Freeze' && slots.used === 0);
    expect(await scene.isCordoned(scene.names[0])).toBe(false);
    await unblock();
    const to = at(2000);
    await scene.update({ freezes: [{ from, to }] });
    await scene.finish();
    const { phases } = await theatre.rollouts.story(scene.names[0]);
    expect(phases.find(({ phase }) => phase === 'Draining').at >= to).toBe(true);
  });
});

describe.concurrent('checks', () => {
  /** As a check's pod would: an answer that comes before the label is removed as stale. */
  async function passCheck(scene, name: string) {
    const labels = async () => Object.keys((await scene.node(name)).metadata.labels);
    await eventually(async () => (await labels()).some((label) => label.endsWith('/after-reboot')));
    await scene.patchNode(name, { metadata: { annotations: { 'a.io/b': 'true' } } });
  }

  const prefix = 'flatcar-linux-update.v1.flatcar-linux.net/';
  const checks = {
    annotationPrefix: prefix,
    beforeRebootChecks: ['example.com/ceph'],
    afterRebootChecks: ['example.com/smoke'],
  };

  test("schedule Flatcar's check DaemonSets before and after the reboot, and ignore a stale answer", async () => {
    const scene = await theatre.scene({ nodes: 1, rollout: checks });
    const [name] = scene.names;
    const annotate = (key) => scene.patchNode(name, { metadata: { annotations: { [key]: 'true' } } });
    const checkPod = (app) =>
      eventually(async () => (await scene.pods()).find(({ metadata }) => metadata.labels.app === app));
    for (const when of ['before', 'after']) {
      await scene.daemonSet({
        name: when,
        nodeSelector: { ...scene.selector, [`${prefix}${when}-reboot`]: 'true' },
        wait: false,
      });
    }
    await annotate('example.com/ceph');
    await scene.start();

    await checkPod('before');
    expect((await scene.untilNodeWait('Checks')).wait.message).toContain('before-reboot check example.com/ceph');
    expect(await scene.isCordoned(name)).toBe(false);
    await annotate('example.com/ceph');
    await checkPod('after');
    expect([await scene.isCordoned(name), scene.reboots()]).toEqual([true, [1]]);
    await annotate('example.com/smoke');

    await scene.finish();
    const { labels, annotations = {} } = (await scene.node(name)).metadata;
    expect([Object.keys(labels).filter((key) => key.startsWith(prefix)), annotations]).toEqual([[], {}]);
  });

  test('apply to a node that is already rebooting when they are added', async () => {
    const scene = await theatre.scene({ nodes: 1 });
    const [node] = scene.fleet.nodes;
    const child = theatre.client.workflow.getHandle(`node/${node.name}`);
    node.neverReturn();
    await scene.start();
    await eventually(() => node.reboots === 1);

    await scene.update({ afterRebootChecks: ['a.io/b'] });
    await eventually(async () =>
      (await child.fetchHistory()).events.some((event) => event.activityTaskCanceledEventAttributes),
    );
    node.bringBack();

    await scene.untilNodeWait('Checks');
    expect(await scene.isCordoned(node.name)).toBe(true);
    await scene.patchNode(node.name, { metadata: { annotations: { 'a.io/b': 'true' } } });
    await scene.finish();
    expect(scene.referee.permissions(node.name)).toBe(1);
  });

  test('that time out put the node off before its reboot, and fail it after', async () => {
    const [before, after] = await Promise.all([
      theatre.scene({ nodes: 1, rollout: { beforeRebootChecks: ['a.io/b'], checkTimeoutSeconds: 1 } }),
      theatre.scene({ nodes: 1, rollout: { afterRebootChecks: ['a.io/b'], checkTimeoutSeconds: 1 } }),
    ]);
    await Promise.all([before.start(), after.start()]);

    expect(await before.untilNodeWait('CheckTimeout')).toMatchObject({ phase: 'PutOff', holdsSlot: false });
    expect(await after.untilNodeWait('CheckTimeout')).toMatchObject({ phase: 'Failed', holdsSlot: true });

    await passCheck(after, after.names[0]);
    await theatre.rollouts.abort(before.pool);
    await Promise.all([before.finish(), after.finish()]);
  });

  test('are what status names once a failed node has recovered', async () => {
    const scene = await theatre.scene({
      nodes: 1,
      rollout: { afterRebootChecks: ['a.io/b'], rebootTimeoutSeconds: 6 },
    });
    const [node] = scene.fleet.nodes;
    node.neverReturn();
    await scene.start();
    await scene.untilNodeWait('RebootTimeout');
    await eventually(() => node.reboots === 1);

    node.bringBack();

    const { wait } = await scene.until(({ nodes }) => nodes.find(({ wait }) => wait.message.includes('recovered')));

    expect(wait).toMatchObject({ reason: 'RebootTimeout', message: expect.stringContaining('check a.io/b') });
    await passCheck(scene, node.name);
    expect(await scene.finish()).toMatchObject({ phase: 'Succeeded' });
  });

  test('keep a node that failed them cordoned, also when it leaves and the image changes', async () => {
    const scene = await theatre.scene({ nodes: 2, rollout: { afterRebootChecks: ['a.io/b'], checkTimeoutSeconds: 1 } });
    const [name] = scene.names;
    const child = theatre.client.workflow.getHandle(`node/${name}`);
    await scene.start();
    await scene.untilPhase('Halted');
    await scene.patchNode(name, { metadata: { labels: { pool: 'other' } } });
    await scene.until(({ nodes }) => nodes[0]?.hasLeft);

    await scene.update({ gates: ['never'] }, { image: { ref: theatre.nextImage.ref } });

    await eventually(async () => {
      const { events } = await child.fetchHistory();
      const { inheritance } = JSON.parse(events[0].workflowExecutionStartedEventAttributes.input.payloads[0].data);
      const types = events.map((event) => event.activityTaskScheduledEventAttributes?.activityType.name);
      return inheritance?.isOnlySeenOut && types.includes('runChecks');
    });
    expect(await scene.isCordoned(name)).toBe(true);
    await passCheck(scene, name);
    await eventually(async () => !(await scene.isCordoned(name)));
    await theatre.rollouts.abort(scene.pool);
    await scene.finish();
  });

  test('a paused node and one with a blocking pod wait, while the others go', async () => {
    const scene = await theatre.scene({ rollout: { blockingPods: [{ matchLabels: { app: 'backup' } }] } });
    const pause = (value) =>
      scene.patchNode(scene.names[0], { metadata: { annotations: { 'bootc.dev/reboot-paused': value } } });
    await Promise.all([pause('true'), scene.podOn(scene.names[1], { name: 'backup' })]);
    await scene.start();

    await scene.untilWait('NodesPutOff');

    expect((await scene.status()).nodes.map(({ wait }) => wait.reason)).toEqual(['NodePaused', 'BlockingPod']);
    expect(scene.reboots()).toEqual([0, 0, 1]);
    await theatre.kube.patch(paths.pods(scene.pool, 'backup'), { metadata: { labels: { app: 'idle' } } });
    await scene.until(({ counts }) => counts.done === 2);
    await pause(null);
    await scene.finish();
  });
});

describe.concurrent('order', () => {
  test('OrderedReady goes one at a time from the highest ordinal, and only while all are Ready', async () => {
    const scene = await theatre.scene({
      nodes: 0,
      rollout: { order: 'OrderedReady', maxUnavailable: 3, countAsUnavailable: [] },
    });
    const names = [10, 9, 2].map((ordinal) => `${scene.pool}-${ordinal}`);
    await scene.fleet.addNodes({ names: names.toSorted() });
    await scene.fleet.node(names[2]).setReady(false);
    await scene.start();
    await scene.untilWait('MemberNotReady');
    expect(scene.referee.cordonOrder()).toEqual([]);

    await scene.fleet.node(names[2]).setReady(true);

    await scene.finish();
    expect([scene.referee.cordonOrder(), scene.referee.peakOut()]).toEqual([names, 1]);
  });

  test('one zone at a time', async () => {
    const topologyKey = 'topology.kubernetes.io/zone';
    const scene = await theatre.scene({ nodes: 4, rollout: { maxUnavailable: 4 }, referee: { topologyKey } });
    await Promise.all(
      scene.names.map((name, index) =>
        scene.patchNode(name, { metadata: { labels: { [topologyKey]: 'ab'[index % 2] } } }),
      ),
    );
    await scene.start();

    await scene.finish();

    expect(scene.referee.cordonOrder().slice(0, 2).sort()).toEqual([scene.names[0], scene.names[2]]);
    expect(scene.referee.peakOut()).toBeLessThanOrEqual(2);
  });

  test('control-plane nodes go one at a time whatever the budget, and only while the others are Ready', async () => {
    const labels = { 'node-role.kubernetes.io/control-plane': '' };
    const scene = await theatre.scene({ nodes: 0, rollout: { maxUnavailable: 2 } });
    await scene.fleet.addNodes({
      names: [`${scene.pool}-1`, `${scene.pool}-2`],
      labels: { ...scene.selector, ...labels },
    });
    const [outsider] = await scene.fleet.addNodes({ names: [`${scene.pool}-other`], labels });
    await outsider.setReady(false);
    await scene.start();
    expect((await scene.untilWait('ControlPlane')).message).toContain(outsider.name);

    await scene.fleet.remove(outsider.name);

    await scene.finish();
    expect([scene.reboots(), scene.referee.peakOut()]).toEqual([[1, 1], 1]);
  });

  test('a node is not permitted if a peer that had to be Ready went down during its drain', async () => {
    const scene = await theatre.scene({ nodes: 2, rollout: { order: 'OrderedReady', countAsUnavailable: [] } });
    const unblock = await scene.blockDrainOf(scene.names[1]);
    await scene.start();
    await scene.untilNodeWait('DisruptionBudget');

    await scene.fleet.nodes[0].setReady(false);
    await unblock();

    await scene.untilWait('MemberNotReady');
    expect([scene.reboots(), await scene.isCordoned(scene.names[1])]).toEqual([[0, 0], false]);
  });

  test('the node that runs our worker goes last', async () => {
    const scene = await theatre.scene({ rollout: { drain: { skipPods: [{ matchLabels: WORKER_POD_LABELS }] } } });
    await scene.deployment({
      replicas: 1,
      labels: WORKER_POD_LABELS,
      nodeSelector: { 'kubernetes.io/hostname': scene.names[0] },
      tolerations: [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists' }],
    });
    await scene.start();

    await scene.finish();

    expect(scene.referee.cordonOrder()).toEqual([scene.names[1], scene.names[2], scene.names[0]]);
  });

  test('Fastest, the default, steps round a node that cannot be drained now, and comes back to it', async () => {
    const scene = await theatre.scene({ rollout: { order: undefined } });
    const unblock = await scene.blockDrainOf(scene.names[0]);
    await scene.start();

    await scene.untilNodeWait('DisruptionBudget');

    expect(scene.reboots()).toEqual([0, 1, 1]);
    await unblock();
    await scene.finish();
  });
});

describe('analysis', () => {
  let prometheus;
  beforeAll(async () => void (prometheus = await startPrometheus()));
  afterAll(() => prometheus.stop());

  test('waits without data, halts when the canary is worse than the rest, and passes after a resume', async () => {
    const query = 'avg(errors{node=~"{{updatedNodes}}"}) - avg(errors{node=~"{{pendingNodes}}"} or vector(0))';
    const analysis = [{ name: 'errors', address: prometheus.address, query, max: 0.1, intervalSeconds: 1 }];
    const batches = (soakSeconds) => [{ size: 1, soakSeconds }, {}];
    const scene = await theatre.scene({ nodes: 2, rollout: { analysis, batches: batches(600) } });
    const errors = (...values) =>
      prometheus.set(Object.fromEntries(scene.names.map((name, index) => [`errors{node="${name}"}`, values[index]])));
    await scene.start();
    await scene.until(({ waits }) => waits[0]?.reason === 'Soak' && waits[1]?.reason === 'Analysis');
    await scene.referee.note({ kind: 'closed' });

    await errors(0.5, 0);
    expect((await scene.untilWait('AnalysisFailed')).message).toBe('Analysis errors read 0.5, which is above 0.1.');
    expect((await scene.status()).phase).toBe('Halted');

    await prometheus.server.kill();
    await scene.update({ batches: batches(0) });
    await theatre.rollouts.resume(scene.pool);
    await scene.until(({ waits }) => waits.length === 1 && waits[0].message.includes('has no answer'));
    expect(scene.reboots()).toEqual([1, 0]);

    await scene.update({ batches: batches(0), paused: true });
    await prometheus.server.start();
    await errors(0, 0);
    await scene.referee.note({ kind: 'open' });
    await scene.update({ batches: batches(0) });
    await scene.finish();
  });
});

test('the report has the readings of a healthy soak, even of the last one', async () => {
  const values = ['2', '1', '4'];
  const { url, requests } = await serveInTest((request, response) => {
    const data = { resultType: 'scalar', result: [0, values.shift() ?? '3'] };
    answer(200, { status: 'success', data })(request, response);
  });
  const analysis = [{ name: 'errors', address: url, query: 'errors', max: 5, intervalSeconds: 1 }];
  const scene = await theatre.scene({ nodes: 1, rollout: { analysis, batches: [{ soakSeconds: 600 }] } });
  await scene.start();
  await eventually(() => requests.length > 4);

  await theatre.rollouts.expedite(scene.pool, at(HOUR_MS));
  await scene.finish();

  const { readings } = await theatre.rollouts.report(scene.pool);
  expect(readings).toMatchObject([
    { name: 'errors', count: expect.toSatisfy((count) => count >= 4), lowest: 1, highest: 4, value: 3, within: true },
    { name: 'errors', count: 1, value: 3, within: true },
  ]);
});
