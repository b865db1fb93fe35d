import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { WORKER_POD_LABELS } from '../../model/api/names.js';
import { POD_ANNOTATIONS } from '../../sandbox/fleet.js';
import { answer, serveInTest } from '../support/http-server.js';
import { startPrometheus } from '../support/prometheus.js';
import { useTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

const testbed = useTestbed();
const HOUR_MS = 3_600_000;
const at = (offsetMs: number) => new Date(Date.now() + offsetMs).toISOString();

describe.concurrent('batches', () => {
  test('hold at the partition, and a bare approve releases only the batch that waits', async () => {
    const rollout = { maxUnavailable: 4, batches: [{ size: 1 }, { size: '50%' }, {}], batchPartition: 0 };
    const fixture = await testbed.fixture({ nodes: 4, rollout });
    await fixture.start();

    expect((await fixture.untilWait('Approval')).message).toBe('Batch 1 needs approval.');
    expect(fixture.reboots()).toEqual([1, 0, 0, 0]);

    await testbed.rollouts.approve(fixture.pool);
    await fixture.until(({ waits }) => waits[0]?.message === 'Batch 2 needs approval.');
    expect(fixture.reboots()).toEqual([1, 1, 1, 0]);
    const wrong = await testbed.rollouts.request(fixture.pool, { name: 'approve', digest: testbed.nextImage.digest });
    expect(wrong.level).toBe('warning');

    await fixture.update({ batchPartition: 2 });
    await fixture.finish();
  });

  test('begin again for a new image, with approvals and gates reset', async () => {
    const fixture = await testbed.fixture({
      nodes: 2,
      rollout: { batches: [{ size: 1 }, {}], batchPartition: 0, gates: ['qa'] },
    });
    await fixture.start();
    await fixture.untilWait('Gate');
    await fixture.until(({ counts }) => counts.staged === 2);
    expect(fixture.reboots()).toEqual([0, 0]);
    await testbed.rollouts.clearGate(fixture.pool, 'qa');
    await fixture.untilWait('Approval');

    await fixture.referee.note({ kind: 'retarget' });
    await fixture.update({}, { image: { ref: testbed.nextImage.ref } });

    await fixture.untilWait('Gate');
    await testbed.rollouts.clearGate(fixture.pool, 'qa');
    await fixture.until(({ waits, counts }) => waits[0]?.reason === 'Approval' && counts.done === 1);
    expect(fixture.digests()).toEqual([testbed.nextImage.digest, testbed.oldImage.digest]);
    await testbed.rollouts.approve(fixture.pool);
    await fixture.finish();
  });

  test('roll a pool that is too small for them, and soak after each', async () => {
    const fixture = await testbed.fixture({
      nodes: 2,
      rollout: { batches: [{ size: '10%', soakSeconds: 3 }, { size: '40%' }, { size: 5 }, {}] },
    });
    await fixture.start();

    await fixture.finish();

    const { events } = await testbed.client.workflow.getHandle(`node/${fixture.names[0]}`).fetchHistory();
    const { seconds, nanos } = events.findLast((event) => event.activityTaskCompletedEventAttributes).eventTime;
    const releasedAt = Number(seconds) * 1000 + Math.floor(nanos / 1e6);
    const { phases } = await testbed.rollouts.story(fixture.names[1]);
    const drainedAt = Date.parse(phases.find(({ phase }) => phase === 'Draining').at);
    expect(drainedAt).toBeGreaterThanOrEqual(releasedAt + 3000);
  });

  test('pass only when the workloads that they evicted are ready again', async () => {
    const fixture = await testbed.fixture({ nodes: 2, rollout: { batches: [{ size: 1 }, {}] } });
    const [first] = fixture.names;
    await fixture.deployment({ replicas: 1, nodeSelector: { 'kubernetes.io/hostname': first } });
    const [host] = fixture.fleet.nodes;
    host.neverReturn();
    await fixture.start();
    await eventually(() => host.reboots === 1);
    const [{ metadata }] = await fixture.pods();
    const setBroken = (value) =>
      testbed.kube.patch(paths.pods(fixture.pool, metadata.name), {
        metadata: { annotations: { [POD_ANNOTATIONS.neverReady]: value } },
      });
    await setBroken('true');
    host.bringBack();

    await fixture.until(({ waits }) =>
      waits.some(({ reason, message }) => reason === 'Workloads' && message.includes('/ReplicaSet/web-')),
    );
    expect(fixture.reboots()).toEqual([1, 0]);

    await setBroken(null);
    await fixture.finish();
  });
});

describe.concurrent('windows', () => {
  test('a closed window stages, says when it opens, adds no history, and yields to expedite', async () => {
    const opens = new Date(Date.now() + 3 * HOUR_MS);
    opens.setUTCSeconds(0, 0);
    const fixture = await testbed.fixture({
      nodes: 2,
      rollout: { windows: [{ start: opens.toISOString().slice(11, 16), length: '1h' }] },
    });
    await fixture.referee.note({ kind: 'closed' });
    await fixture.start();

    const status = await fixture.until((status) => status.counts.staged === 2 && status);

    expect(status).toMatchObject({ phase: 'Waiting', waits: [{ reason: 'Window' }], nextWindow: opens.toISOString() });
    const { events } = await fixture.handle.fetchHistory();
    const fired = events.filter((event) => event.timerFiredEventAttributes);
    const longest = Math.max(
      ...events.map((event) => Number(event.timerStartedEventAttributes?.startToFireTimeout.seconds ?? 0)),
    );
    expect([fired.length, Math.round(longest / 3600)]).toEqual([0, 3]);

    await fixture.referee.note({ kind: 'open' });
    await testbed.rollouts.expedite(fixture.pool, at(HOUR_MS), { by: 'on-call', reason: 'CVE' });
    await fixture.finish();
    expect((await fixture.status()).notices[0].message).toContain('expedite by on-call (CVE)');
  });

  test('a freeze that begins mid-drain restores the node, and its end lets the rollout go on', async () => {
    const fixture = await testbed.fixture({ nodes: 1 });
    const unblock = await fixture.blockDrainOf(fixture.names[0]);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');
    const from = at(1000);

    await fixture.update({ freezes: [{ from, to: at(HOUR_MS) }] });

    await fixture.until(({ waits, slots }) => waits[0]?.reason === 'Freeze' && slots.used === 0);
    expect(await fixture.isCordoned(fixture.names[0])).toBe(false);
    await unblock();
    const to = at(2000);
    await fixture.update({ freezes: [{ from, to }] });
    await fixture.finish();
    const { phases } = await testbed.rollouts.story(fixture.names[0]);
    expect(phases.find(({ phase }) => phase === 'Draining').at >= to).toBe(true);
  });
});

describe.concurrent('checks', () => {
  /** As a check's pod would: an answer that comes before the label is removed as stale. */
  async function passCheck(fixture, name: string) {
    const labels = async () => Object.keys((await fixture.node(name)).metadata.labels);
    await eventually(async () => (await labels()).some((label) => label.endsWith('/after-reboot')));
    await fixture.patchNode(name, { metadata: { annotations: { 'a.io/b': 'true' } } });
  }

  const prefix = 'flatcar-linux-update.v1.flatcar-linux.net/';
  const checks = {
    annotationPrefix: prefix,
    beforeRebootChecks: ['example.com/ceph'],
    afterRebootChecks: ['example.com/smoke'],
  };

  test("schedule Flatcar's check DaemonSets before and after the reboot, and ignore a stale answer", async () => {
    const fixture = await testbed.fixture({ nodes: 1, rollout: checks });
    const [name] = fixture.names;
    const annotate = (key) => fixture.patchNode(name, { metadata: { annotations: { [key]: 'true' } } });
    const checkPod = (app) =>
      eventually(async () => (await fixture.pods()).find(({ metadata }) => metadata.labels.app === app));
    for (const when of ['before', 'after']) {
      await fixture.daemonSet({
        name: when,
        nodeSelector: { ...fixture.selector, [`${prefix}${when}-reboot`]: 'true' },
        wait: false,
      });
    }
    await annotate('example.com/ceph');
    await fixture.start();

    await checkPod('before');
    expect((await fixture.untilNodeWait('Checks')).wait.message).toContain('before-reboot check example.com/ceph');
    expect(await fixture.isCordoned(name)).toBe(false);
    await annotate('example.com/ceph');
    await checkPod('after');
    expect([await fixture.isCordoned(name), fixture.reboots()]).toEqual([true, [1]]);
    await annotate('example.com/smoke');

    await fixture.finish();
    const { labels, annotations = {} } = (await fixture.node(name)).metadata;
    expect([Object.keys(labels).filter((key) => key.startsWith(prefix)), annotations]).toEqual([[], {}]);
  });

  test('apply to a node that is already rebooting when they are added', async () => {
    const fixture = await testbed.fixture({ nodes: 1 });
    const [node] = fixture.fleet.nodes;
    const child = testbed.client.workflow.getHandle(`node/${node.name}`);
    node.neverReturn();
    await fixture.start();
    await eventually(() => node.reboots === 1);

    await fixture.update({ afterRebootChecks: ['a.io/b'] });
    const ordersIn = (event) =>
      `${Buffer.from(event.workflowExecutionSignaledEventAttributes?.input.payloads[0].data ?? '')}`;
    await eventually(async () =>
      (await child.fetchHistory()).events.some((event) => ordersIn(event).includes('a.io/b')),
    );
    node.bringBack();

    await fixture.untilNodeWait('Checks');
    expect(await fixture.isCordoned(node.name)).toBe(true);
    await fixture.patchNode(node.name, { metadata: { annotations: { 'a.io/b': 'true' } } });
    await fixture.finish();
    expect(fixture.referee.permissions(node.name)).toBe(1);
  });

  test('that time out put the node off before its reboot, and fail it after', async () => {
    const [before, after] = await Promise.all([
      testbed.fixture({ nodes: 1, rollout: { beforeRebootChecks: ['a.io/b'], checkTimeoutSeconds: 1 } }),
      testbed.fixture({ nodes: 1, rollout: { afterRebootChecks: ['a.io/b'], checkTimeoutSeconds: 1 } }),
    ]);
    await Promise.all([before.start(), after.start()]);

    expect(await before.untilNodeWait('CheckTimeout')).toMatchObject({ phase: 'PutOff', holdsSlot: false });
    expect(await after.untilNodeWait('CheckTimeout')).toMatchObject({ phase: 'Failed', holdsSlot: true });

    await passCheck(after, after.names[0]);
    await testbed.rollouts.abort(before.pool);
    await Promise.all([before.finish(), after.finish()]);
  });

  test('are what status names once a failed node has recovered', async () => {
    const fixture = await testbed.fixture({
      nodes: 1,
      rollout: { afterRebootChecks: ['a.io/b'], rebootTimeoutSeconds: 6 },
    });
    const [node] = fixture.fleet.nodes;
    node.neverReturn();
    await fixture.start();
    await fixture.untilNodeWait('RebootTimeout');
    await eventually(() => node.reboots === 1);

    node.bringBack();

    const { wait } = await fixture.until(({ nodes }) => nodes.find(({ wait }) => wait.message.includes('recovered')));

    expect(wait).toMatchObject({ reason: 'RebootTimeout', message: expect.stringContaining('check a.io/b') });
    await passCheck(fixture, node.name);
    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded' });
  });

  test('keep a node that failed them cordoned, also when it leaves and the image changes', async () => {
    const fixture = await testbed.fixture({
      nodes: 2,
      rollout: { afterRebootChecks: ['a.io/b'], checkTimeoutSeconds: 1 },
    });
    const [name] = fixture.names;
    const child = testbed.client.workflow.getHandle(`node/${name}`);
    await fixture.start();
    await fixture.untilPhase('Halted');
    await fixture.patchNode(name, { metadata: { labels: { pool: 'other' } } });
    await fixture.until(({ nodes }) => nodes[0]?.hasLeft);

    await fixture.update({ gates: ['never'] }, { image: { ref: testbed.nextImage.ref } });

    await eventually(async () => {
      const { events } = await child.fetchHistory();
      const { takeover } = JSON.parse(events[0].workflowExecutionStartedEventAttributes.input.payloads[0].data);
      const types = events.map((event) => event.activityTaskScheduledEventAttributes?.activityType.name);
      return takeover?.anyImage && types.includes('check');
    });
    expect(await fixture.isCordoned(name)).toBe(true);
    await passCheck(fixture, name);
    await eventually(async () => !(await fixture.isCordoned(name)));
    await testbed.rollouts.abort(fixture.pool);
    await fixture.finish();
  });

  test('a paused node and one with a blocking pod wait, while the others go', async () => {
    const fixture = await testbed.fixture({ rollout: { blockingPods: [{ matchLabels: { app: 'backup' } }] } });
    const pause = (value) =>
      fixture.patchNode(fixture.names[0], { metadata: { annotations: { 'bootc.dev/reboot-paused': value } } });
    await Promise.all([pause('true'), fixture.podOn(fixture.names[1], { name: 'backup' })]);
    await fixture.start();

    await fixture.untilWait('NodesPutOff');

    expect((await fixture.status()).nodes.map(({ wait }) => wait.reason)).toEqual(['NodePaused', 'BlockingPod']);
    expect(fixture.reboots()).toEqual([0, 0, 1]);
    await testbed.kube.patch(paths.pods(fixture.pool, 'backup'), { metadata: { labels: { app: 'idle' } } });
    await fixture.until(({ counts }) => counts.done === 2);
    await pause(null);
    await fixture.finish();
  });
});

describe.concurrent('order', () => {
  test('OrderedReady goes one at a time from the highest ordinal, and only while all are Ready', async () => {
    const fixture = await testbed.fixture({
      nodes: 0,
      rollout: { order: 'OrderedReady', maxUnavailable: 3, countAsUnavailable: [] },
    });
    const names = [10, 9, 2].map((ordinal) => `${fixture.pool}-${ordinal}`);
    await fixture.fleet.addNodes({ names: names.toSorted() });
    await fixture.fleet.node(names[2]).setReady(false);
    await fixture.start();
    await fixture.untilWait('MemberNotReady');
    expect(fixture.referee.cordonOrder()).toEqual([]);

    await fixture.fleet.node(names[2]).setReady(true);

    await fixture.finish();
    expect([fixture.referee.cordonOrder(), fixture.referee.peakOut()]).toEqual([names, 1]);
  });

  test('one zone at a time', async () => {
    const topologyKey = 'topology.kubernetes.io/zone';
    const fixture = await testbed.fixture({ nodes: 4, rollout: { maxUnavailable: 4 }, referee: { topologyKey } });
    await Promise.all(
      fixture.names.map((name, index) =>
        fixture.patchNode(name, { metadata: { labels: { [topologyKey]: 'ab'[index % 2] } } }),
      ),
    );
    await fixture.start();

    await fixture.finish();

    expect(fixture.referee.cordonOrder().slice(0, 2).sort()).toEqual([fixture.names[0], fixture.names[2]]);
    expect(fixture.referee.peakOut()).toBeLessThanOrEqual(2);
  });

  test('control-plane nodes go one at a time whatever the budget, and only while the others are Ready', async () => {
    const labels = { 'node-role.kubernetes.io/control-plane': '' };
    const fixture = await testbed.fixture({ nodes: 0, rollout: { maxUnavailable: 2 } });
    await fixture.fleet.addNodes({
      names: [`${fixture.pool}-1`, `${fixture.pool}-2`],
      labels: { ...fixture.selector, ...labels },
    });
    const [outsider] = await fixture.fleet.addNodes({ names: [`${fixture.pool}-other`], labels });
    await outsider.setReady(false);
    await fixture.start();
    expect((await fixture.untilWait('ControlPlane')).message).toContain(outsider.name);

    await fixture.fleet.remove(outsider.name);

    await fixture.finish();
    expect([fixture.reboots(), fixture.referee.peakOut()]).toEqual([[1, 1], 1]);
  });

  test('a node is not permitted if a peer that had to be Ready went down during its drain', async () => {
    const fixture = await testbed.fixture({ nodes: 2, rollout: { order: 'OrderedReady', countAsUnavailable: [] } });
    const unblock = await fixture.blockDrainOf(fixture.names[1]);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');

    await fixture.fleet.nodes[0].setReady(false);
    await unblock();

    await fixture.untilWait('MemberNotReady');
    expect([fixture.reboots(), await fixture.isCordoned(fixture.names[1])]).toEqual([[0, 0], false]);
  });

  test('the node that runs our worker goes last', async () => {
    const fixture = await testbed.fixture({ rollout: { drain: { skipPods: [{ matchLabels: WORKER_POD_LABELS }] } } });
    await fixture.deployment({
      replicas: 1,
      labels: WORKER_POD_LABELS,
      nodeSelector: { 'kubernetes.io/hostname': fixture.names[0] },
      tolerations: [{ key: 'node.kubernetes.io/unschedulable', operator: 'Exists' }],
    });
    await fixture.start();

    await fixture.finish();

    expect(fixture.referee.cordonOrder()).toEqual([fixture.names[1], fixture.names[2], fixture.names[0]]);
  });

  test('Fastest, the default, steps round a node that cannot be drained now, and comes back to it', async () => {
    const fixture = await testbed.fixture({ rollout: { order: undefined } });
    const unblock = await fixture.blockDrainOf(fixture.names[0]);
    await fixture.start();

    await fixture.untilNodeWait('DisruptionBudget');

    expect(fixture.reboots()).toEqual([0, 1, 1]);
    await unblock();
    await fixture.finish();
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
    const fixture = await testbed.fixture({ nodes: 2, rollout: { analysis, batches: batches(600) } });
    const errors = (...values) =>
      prometheus.set(Object.fromEntries(fixture.names.map((name, index) => [`errors{node="${name}"}`, values[index]])));
    await fixture.start();
    await fixture.until(({ waits }) => waits[0]?.reason === 'Soak' && waits[1]?.reason === 'Analysis');
    await fixture.referee.note({ kind: 'closed' });

    await errors(0.5, 0);
    expect((await fixture.untilWait('AnalysisFailed')).message).toBe('Analysis errors read 0.5, which is above 0.1.');
    expect((await fixture.status()).phase).toBe('Halted');

    await prometheus.server.kill();
    await fixture.update({ batches: batches(0) });
    await testbed.rollouts.resume(fixture.pool);
    await fixture.until(({ waits }) => waits.length === 1 && waits[0].message.includes('has no answer'));
    expect(fixture.reboots()).toEqual([1, 0]);

    await fixture.update({ batches: batches(0), paused: true });
    await prometheus.server.start();
    await errors(0, 0);
    await fixture.referee.note({ kind: 'open' });
    await fixture.update({ batches: batches(0) });
    await fixture.finish();
  });
});

test('the report has the readings of a healthy soak, even of the last one', async () => {
  const values = ['2', '1', '4'];
  const { url, requests } = await serveInTest((request, response) => {
    const data = { resultType: 'scalar', result: [0, values.shift() ?? '3'] };
    answer(200, { status: 'success', data })(request, response);
  });
  const analysis = [{ name: 'errors', address: url, query: 'errors', max: 5, intervalSeconds: 1 }];
  const fixture = await testbed.fixture({ nodes: 1, rollout: { analysis, batches: [{ soakSeconds: 600 }] } });
  await fixture.start();
  await eventually(() => requests.length > 4);

  await testbed.rollouts.expedite(fixture.pool, at(HOUR_MS));
  await fixture.finish();

  const { readings } = await testbed.rollouts.report(fixture.pool);
  expect(readings).toMatchObject([
    { name: 'errors', count: expect.toSatisfy((count) => count >= 4), lowest: 1, highest: 4, value: 3, within: true },
    { name: 'errors', count: 1, value: 3, within: true },
  ]);
});
