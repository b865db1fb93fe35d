import { describe, expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { POOL_WORKFLOW, TASK_QUEUE } from '../../model/api/names.js';
import { denyByDeadWebhook, denyByPolicy } from '../../sandbox/admission.js';
import { POD_ANNOTATIONS } from '../../sandbox/fleet.js';
import { resetWorkflow } from '../../sandbox/reset.js';
import { refuse } from '../support/admission.js';
import { answer, serveInTest } from '../support/http-server.js';
import { useTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

const testbed = useTestbed();

const cordoned = (object: string) => `${object}.spec.?unschedulable.orValue(false)`;
const labelled = (object: string, key: string) => `'${key}' in ${object}.metadata.?labels.orValue({})`;
const SLOT_LABEL = 'node.kubernetes.io/exclude-from-external-load-balancers';
const permitted = (object: string) => `${object}.spec.desiredImageState == 'Booted'`;
const changing = (is: (object: string) => string, to: boolean) =>
  `request.operation == 'UPDATE' && (${is('oldObject')}) == ${!to} && (${is('object')}) == ${to}`;

const WRITES = [
  ['the managed label', 'nodes', changing((each) => labelled(each, 'bootc.dev/managed'), true)],
  ['a new BootcNode', 'bootcnodes', "request.operation == 'CREATE'"],
  ["a slot's labels", 'nodes', changing((each) => labelled(each, SLOT_LABEL), true)],
  ['the cordon', 'nodes', changing(cordoned, true)],
  ['an eviction', 'pods', 'true'],
  ['the permission', 'bootcnodes', changing(permitted, true)],
  ['its revocation', 'bootcnodes', changing(permitted, false)],
  ['the uncordon', 'nodes', changing(cordoned, false)],
];

const denyByHungWebhook = (kube, options) => denyByDeadWebhook(kube, { ...options, isHung: true });
const summaryOf = (fixture) => fixture.until(({ summary }) => summary);
const untilRefused = (fixture) =>
  fixture.until(({ nodes }) => nodes.find(({ wait }) => /Not today|failed calling webhook/.test(wait?.message)));

describe.concurrent.each([
  ['a policy', 'skip', denyByPolicy, WRITES],
  ['a policy', 'abort', denyByPolicy, WRITES],
  ['a dead webhook', 'abort', denyByDeadWebhook, WRITES],
  ['a hung webhook', 'abort', denyByHungWebhook, WRITES.slice(-3)],
])('status names a write that %s refuses for good, and pause and %s work', (_, way, deny, writes) => {
  test.each(writes)('%s', async (_, resource, cel) => {
    const fixture = await testbed.fixture({ nodes: 1 });
    const { pool, names } = fixture;
    await fixture.podOn(names[0]);
    await refuse(testbed.kube, fixture, resource, cel, deny);
    await fixture.start();
    await untilRefused(fixture);

    await testbed.rollouts.pause(pool);
    await fixture.untilPhase('Paused');
    if (way === 'abort') await testbed.rollouts.abort(pool);
    else await Promise.all([testbed.rollouts.skipNode(pool, names[0]), testbed.rollouts.resume(pool)]);

    const { phase, refused = [], leftCordoned } = await summaryOf(fixture);
    expect(phase).toBe(way === 'abort' ? 'Aborted' : 'Succeeded');
    const { metadata, spec } = await fixture.node(names[0]);
    const isLeftOut = spec.unschedulable === true || SLOT_LABEL in metadata.labels;
    expect([...new Set([...refused.map(({ node }) => node), ...leftCordoned])]).toEqual(isLeftOut ? names : []);
  });
});

const owns = (concern: string) => (object: string) =>
  `${object}.metadata.managedFields.exists(entry, entry.manager == 'bootc-rollout/${concern}')`;
const annotated = (key: string) => (object: string) => `'${key}' in ${object}.metadata.?annotations.orValue({})`;
const TAINT = { key: 'bootc.dev/startup', effect: 'NoSchedule' };
const tainted = (object: string) => `${object}.spec.?taints.orValue([]).exists(taint, taint.key == '${TAINT.key}')`;
const CHECK = 'example.com/checked';

describe.concurrent('a cleanup that is refused for good is named in the summary', () => {
  test.each([
    ['a request for a reboot', changing(annotated('bootc.dev/reboot-needed'), false), {}],
    ["a canary's mark", changing(owns('canary'), true), { batches: [{ size: 1, soakSeconds: 2 }, {}] }],
    ['its removal', changing(owns('canary'), false), { batches: [{ size: 1, soakSeconds: 2 }, {}] }],
  ])('and holds nothing: %s', async (_, cel, rollout) => {
    const fixture = await testbed.fixture({ nodes: 2, rollout });
    const [first] = fixture.names;
    await fixture.patchNode(first, { metadata: { annotations: { 'bootc.dev/reboot-needed': 'true' } } });
    await refuse(testbed.kube, fixture, 'nodes', cel);
    await fixture.start();

    expect(await summaryOf(fixture)).toMatchObject({
      phase: 'Succeeded',
      counts: { done: 2 },
      refused: [{ node: first }],
    });
    expect(SLOT_LABEL in (await fixture.node(first)).metadata.labels).toBe(false);
  });

  test('and a node that load balancers still avoid has no slot, but counts as unavailable', async () => {
    const fixture = await testbed.fixture({ nodes: 2 });
    const [first, second] = fixture.names;
    await refuse(
      testbed.kube,
      fixture,
      'nodes',
      changing((each) => labelled(each, SLOT_LABEL), false),
    );
    await fixture.start();

    await fixture.until(
      ({ waits, slots }) => slots.used === 0 && waits[0]?.reason === 'BudgetFull' && waits[0].nodes[0] === first,
    );
    expect(fixture.reboots()).toEqual([1, 0]);
    await testbed.rollouts.skipNode(fixture.pool, first);

    expect(await summaryOf(fixture)).toMatchObject({
      phase: 'Succeeded',
      refused: [{ node: first }, { node: second }],
    });
  });

  test.each([
    ["a check's label", changing(owns('checks'), true), { beforeRebootChecks: [CHECK] }],
    ["a check's old answer", changing(annotated(CHECK), false), { beforeRebootChecks: [CHECK] }],
    ['the startup taint', changing(tainted, false), { startupTaint: true }],
  ])('or in status, and abort works: %s', async (_, cel, rollout) => {
    const fixture = await testbed.fixture({ nodes: 1, rollout });
    const taints = rollout.startupTaint ? [TAINT] : [];
    await fixture.patchNode(fixture.names[0], { metadata: { annotations: { [CHECK]: 'true' } }, spec: { taints } });
    await refuse(testbed.kube, fixture, 'nodes', cel);
    await fixture.start();
    await fixture.until(({ nodes }) => nodes[0]?.phase === 'PutOff' && nodes[0].wait.message.includes('Not today'));

    await testbed.rollouts.abort(fixture.pool);

    expect(await summaryOf(fixture)).toMatchObject({ phase: 'Aborted' });
    expect(await fixture.isCordoned(fixture.names[0])).toBe(false);
  });
});

describe.concurrent('a rollout', () => {
  test.each([
    ['a policy', denyByPolicy],
    ['a dead webhook', denyByDeadWebhook],
  ])('gives the slot to another when %s refuses every write to one Node', async (_, deny) => {
    const fixture = await testbed.fixture({ nodes: 2, rollout: { paused: true } });
    const [first] = fixture.names;
    await fixture.start();
    await fixture.until(({ counts }) => counts.staged === 2);
    await refuse(testbed.kube, { ...fixture, names: [first] }, 'nodes', `request.name == '${first}'`, deny);
    await fixture.update({ paused: false });

    await eventually(() => fixture.reboots()[1] === 1);
    await testbed.rollouts.skipNode(fixture.pool, first);

    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded', skipped: [first] });
  });

  test.each([
    ['a policy', denyByPolicy, 'Not today.'],
    ['a hung webhook', denyByHungWebhook, 'failed calling webhook'],
  ])('is aborted although %s keeps a staged image from being withdrawn, and says so', async (_, deny, words) => {
    const fixture = await testbed.fixture({ nodes: 1, rollout: { paused: true } });
    await fixture.start();
    await fixture.until(({ counts }) => counts.staged === 1);
    await refuse(testbed.kube, fixture, 'bootcnodes', 'true', deny);

    await testbed.rollouts.abort(fixture.pool);

    const { refused, message } = await summaryOf(fixture);
    expect(refused).toEqual([{ node: fixture.names[0], message: expect.stringContaining(words) }]);
    expect(message).toContain(`Not cleaned up, as the API server refused: ${fixture.names[0]}.`);
  });

  test('uncordons a node that had no permission, although its BootcNode cannot be written', async () => {
    const fixture = await testbed.fixture({ nodes: 1 });
    await fixture.blockDrainOf(fixture.names[0]);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');
    await refuse(testbed.kube, fixture, 'bootcnodes', 'true', denyByDeadWebhook);

    await testbed.rollouts.abort(fixture.pool);

    await summaryOf(fixture);
    expect(await fixture.isCordoned(fixture.names[0])).toBe(false);
  });

  test('keeps trying to uncordon a node that has left the pool', async () => {
    const fixture = await testbed.fixture({ nodes: 2 });
    const [first] = fixture.names;
    await fixture.blockDrainOf(first);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');
    const allow = await refuse(testbed.kube, { ...fixture, names: [first] }, 'nodes', changing(cordoned, false));

    await fixture.patchNode(first, { metadata: { labels: { pool: null } } });
    await untilRefused(fixture);
    await allow();

    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded' });
    expect(await fixture.isCordoned(first)).toBe(false);
  });

  test('restores a node whose eviction webhook stays down', async () => {
    const fixture = await testbed.fixture({ nodes: 1 });
    await fixture.podOn(fixture.names[0]);
    await refuse(testbed.kube, fixture, 'pods', 'true', denyByDeadWebhook);
    await fixture.start();

    const { wait } = await fixture.until(({ nodes }) => nodes.find(({ phase }) => phase === 'PutOff'));

    expect(wait.message).toContain('failed calling webhook');
    await testbed.rollouts.abort(fixture.pool);
    await fixture.finish();
  });

  test('whose eviction webhook runs on the only node evicts all pods at once the second time, as kubectl does', async () => {
    const fixture = await testbed.fixture({ nodes: 1 });
    const [name] = fixture.names;
    await fixture.podOn(name, { name: 'storage', podSpec: { priorityClassName: 'system-node-critical' } });
    await fixture.podOn(name, { name: 'webhook' });
    const allow = await refuse(testbed.kube, fixture, 'pods', "request.name == 'storage'", denyByDeadWebhook);
    await fixture.start();
    await fixture.until(({ nodes }) => nodes[0]?.phase === 'PutOff');
    await testbed.rollouts.pause(fixture.pool);
    await fixture.untilPhase('Paused');
    await allow();
    await fixture.podOn(name, { name: 'webhook', annotations: { [POD_ANNOTATIONS.stopMs]: '600000' } });

    await testbed.rollouts.resume(fixture.pool);

    await eventually(async () => (await fixture.pods()).map(({ metadata }) => metadata.name).join() === 'webhook');
    await testbed.kube.delete(paths.pods(fixture.pool, 'webhook'), { gracePeriodSeconds: 0 });
    await fixture.finish();
  });

  test('that is reset still hears a skip for a node that does not come back, and stays aborted', async () => {
    const fixture = await testbed.fixture({ nodes: 2 });
    fixture.fleet.nodes.find(({ name }) => name === fixture.names[0]).neverReturn();
    await fixture.start();
    await eventually(() => fixture.reboots()[0] === 1);
    await testbed.rollouts.abort(fixture.pool);
    await fixture.untilWait('Aborting');

    await resetWorkflow(testbed.client, fixture.handle.workflowId, (tasks) => Math.floor(tasks / 2));
    await fixture.untilNodeWait('OtherWorkflow');
    await testbed.rollouts.skipNode(fixture.pool, fixture.names[0]);

    expect(await summaryOf(fixture)).toMatchObject({ phase: 'Aborted' });
    expect(fixture.reboots()).toEqual([1, 0]);
  });

  const unreadable = { payloads: [{ metadata: { encoding: Buffer.from('json/protobuf') }, data: Buffer.from('{}') }] };

  test('outlives signals whose payload cannot be decoded', async () => {
    const fixture = await testbed.fixture({ nodes: 1 });
    const unblock = await fixture.blockDrainOf(fixture.names[0]);
    await fixture.start();
    await fixture.untilNodeWait('DisruptionBudget');

    const { workflowService, options } = testbed.client;
    for (const [workflowId, signalName] of [
      [`pool/${fixture.pool}`, 'resume'],
      [`node/${fixture.names[0]}`, 'orders'],
    ]) {
      const signal = { namespace: options.namespace, workflowExecution: { workflowId }, signalName, input: unreadable };
      await workflowService.signalWorkflowExecution(signal);
    }

    await fixture.until(({ notices }) => notices.some(({ message }) => message.startsWith('resume was refused')));
    await unblock();
    expect(await fixture.finish()).toMatchObject({ phase: 'Succeeded' });
  });

  test('whose workflow task keeps failing is not blamed on a missing worker', async ({ onTestFinished }) => {
    const fixture = await testbed.fixture({ nodes: 0 });
    const { workflowService, options } = testbed.client;
    await workflowService.startWorkflowExecution({
      ...{ namespace: options.namespace, workflowId: fixture.handle.workflowId, requestId: crypto.randomUUID() },
      ...{ workflowType: { name: POOL_WORKFLOW }, taskQueue: { name: TASK_QUEUE }, input: unreadable },
    });
    onTestFinished(() => fixture.handle.terminate().then(() => undefined));

    await eventually(() =>
      fixture.status().then(
        () => false,
        ({ message }) => /its workflow task keeps failing: .*json\/protobuf/.test(message),
      ),
    );
  });

  describe.each([
    ['its start', 'pool', () => 0],
    ['the middle', 'pool', (tasks) => Math.floor(tasks / 2)],
    ['its last task', 'pool', (tasks) => tasks - 1],
    ["a node's start", 'node', () => 0],
    ["a node's last task", 'node', (tasks) => tasks - 1],
  ])('that is reset to %s during a drain', (_, kind, choose) => {
    test.each(['goes on', 'can be aborted'])('%s', async (what) => {
      const fixture = await testbed.fixture({ nodes: 2 });
      const unblock = await fixture.blockDrainOf(fixture.names[0]);
      await fixture.start();
      await fixture.untilNodeWait('DisruptionBudget');
      const child = testbed.client.workflow.getHandle(`node/${fixture.names[0]}`);
      const { raw } = await child.describe();

      await resetWorkflow(testbed.client, kind === 'pool' ? fixture.handle.workflowId : child.workflowId, choose);
      const firstRunId = raw.workflowExecutionInfo.firstRunId;
      await eventually(async () => (await child.describe()).raw.workflowExecutionInfo.firstRunId !== firstRunId);

      if (what === 'goes on') await unblock();
      else await testbed.rollouts.abort(fixture.pool);
      await fixture.finish();
      expect(fixture.reboots()[0]).toBe(what === 'goes on' ? 1 : 0);
    });
  });

  test('keeps its pace when Prometheus words its error differently each time', async ({ onTestFinished }) => {
    const failing = (request, response) =>
      answer(500, { status: 'error', error: crypto.randomUUID() })(request, response);
    const { url, requests } = await serveInTest(failing, undefined, onTestFinished);
    const analysis = [{ name: 'errors', address: url, query: 'errors', max: 5, intervalSeconds: 1 }];
    const fixture = await testbed.fixture({ nodes: 1, rollout: { analysis, batches: [{}] } });
    await fixture.start();
    await fixture.untilWait('Analysis');

    await eventually(() => requests.length >= 20);

    const { events } = await fixture.handle.fetchHistory();
    const calls = events.filter(
      (event) => event.activityTaskScheduledEventAttributes?.activityType.name === 'runAnalysis',
    );
    expect(calls.length).toBeLessThan(requests.length / 2);
    await testbed.rollouts.abort(fixture.pool);
    await fixture.finish();
  });
});
