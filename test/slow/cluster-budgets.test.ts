import { afterEach, beforeAll, afterAll, describe, expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { API_VERSION, SLOTS_WORKFLOW, SLOTS_WORKFLOW_ID, TASK_QUEUE } from '../../model/api/names.js';
import { POD_ANNOTATIONS } from '../../sandbox/fleet.js';
import { checkClusterBudgets } from '../../sandbox/referee/cluster-budgets.js';
import { Recording } from '../../sandbox/referee/referee.js';
import { resetWorkflow } from '../../sandbox/reset.js';
import { freePort } from '../../sandbox/server.js';
import { podTemplate } from '../../sandbox/workloads.js';
import { cli } from '../support/cli.js';
import { receiver } from '../support/receiver.js';
import { openTestbed, useOwnCluster } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

const port = await freePort();
const testbed = useOwnCluster(async () => ({ workerArgs: [`--health-port=${port}`] }));
const ZONE = 'topology.kubernetes.io/zone';
let recording;
beforeAll(async () => void (recording = await Recording.start(testbed.kube)));
afterAll(() => recording?.stop());

const slots = (bed = testbed) => bed.client.workflow.getHandle(SLOTS_WORKFLOW_ID);
const untilSlotsEnd = () => eventually(async () => (await slots().describe()).status.name !== 'RUNNING');
const totalReboots = (fixture) => fixture.reboots().reduce((a, b) => a + b);

async function label(fixture, labelsOf: (index: number) => object) {
  await Promise.all(
    fixture.names.map((name, index) => fixture.patchNode(name, { metadata: { labels: labelsOf(index) } })),
  );
}

/** A budget over the nodes of these pools. `judge` fails if it or the quorum was overspent, and gives its peak. */
async function budgetOver(fixtures, spec) {
  const name = `over-${fixtures[0].pool}`;
  const labels = { budget: name };
  for (const fixture of fixtures) await label(fixture, () => labels);
  const body = { apiVersion: API_VERSION, kind: 'BootcDisruptionBudget', metadata: { name } };
  await testbed.kube.create(paths.disruptionBudgets(), {
    ...body,
    spec: { nodeSelector: { matchLabels: labels }, ...spec },
  });
  const path = paths.disruptionBudgets(name);
  return { name, path, judge: () => judge([{ name, labels, ...spec }], name) };
}

async function judge(budgets, name: string) {
  await recording.catchUp();
  const { violations, peaks } = checkClusterBudgets(recording.changes, budgets);
  expect(violations).toEqual([]);
  return peaks[name];
}

const twoPools = (options, bed = testbed) => Promise.all([bed.fixture(options), bed.fixture(options)]);
const runAll = (fixtures) => Promise.all(fixtures.map((fixture) => fixture.start().then(fixture.finish)));

test('a cluster with no budget and no control-plane member never runs the workflow', async () => {
  const fixture = await testbed.fixture({ nodes: 1 });
  await runAll([fixture]);
  await expect(slots().describe()).rejects.toThrow('not found');
});

describe('a budget', () => {
  test('holds two pools to its count and to one zone, although its workflow keeps continuing as new', async () => {
    const pools = await twoPools({ nodes: 4, rollout: { maxUnavailable: 3 } });
    for (const [place, fixture] of pools.entries())
      await label(fixture, (index) => ({ [ZONE]: `zone-${Number(index <= place * 2)}` }));
    const budget = await budgetOver(pools, { maxUnavailable: 2, topologyKey: ZONE });
    const claim = {
      pool: 'none',
      rolloutId: '',
      clusterUid: (await testbed.kube.get(paths.namespaces('kube-system'))).metadata.uid,
    };
    const idle = {
      sequence: 1,
      answered: 0,
      isActive: false,
      isSole: false,
      held: [],
      failed: [],
      wanted: [],
      skipped: [],
    };
    const release = await pools[0].blockDrainOf(pools[0].names[0]);
    await pools[0].start();
    await pools[0].untilNodeWait('DisruptionBudget');
    await testbed.client.workflow.signalWithStart(SLOTS_WORKFLOW, {
      ...{ workflowId: SLOTS_WORKFLOW_ID, taskQueue: TASK_QUEUE, workflowIdConflictPolicy: 'TERMINATE_EXISTING' },
      ...{ args: [{ continueAsNewAfterEvents: 40 }], signal: 'claim', signalArgs: [{ ...claim, ...idle }] },
    });
    await Promise.all([release(), pools[1].start()]);

    await Promise.all(pools.map((fixture) => fixture.finish()));

    expect(await budget.judge()).toBe(2);
    const query = `WorkflowId = '${SLOTS_WORKFLOW_ID}' AND ExecutionStatus = 'ContinuedAsNew'`;
    await eventually(async () => (await testbed.client.workflow.count(query)).count > 0);
    await untilSlotsEnd();
  });

  test('says who holds its slots in status, plan, the resource and the metrics, and pauses every pool', async () => {
    const [first, second] = await twoPools({ nodes: 1 });
    const budget = await budgetOver([first, second], { maxUnavailable: 1 });
    const unblock = await first.blockDrainOf(first.names[0]);
    await first.start();
    await first.untilNodeWait('DisruptionBudget');
    const holder = `${first.names[0]} (pool ${first.pool})`;
    const env = { ...testbed.env, COLUMNS: '200' };
    const plan = await cli(['plan', '-'], { env, input: JSON.stringify(second.manifest()) });
    expect(plan).toMatchObject({ code: 0, stdout: expect.stringContaining(holder) });

    await second.start();
    await second.until(({ waits }) => waits[0]?.message === `Budget ${budget.name} allows 1 out. Out: ${holder}.`);
    expect((await cli(['status', second.pool], { env })).stdout).toContain(`${budget.name}, 1 of 1 out`);
    const holders = async () => (await testbed.kube.get(budget.path)).status?.holders;
    await eventually(async () => (await holders())?.[0]?.pool === first.pool);
    const sample = `bootc_rollout_budget_slots_used{budget="${budget.name}",pool="${first.pool}",reason="Slot"} 1`;
    await eventually(async () => (await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).includes(sample));
    expect((await slots().query('status')).pools).toContainEqual(
      expect.objectContaining({ pool: first.pool, held: first.names }),
    );

    await testbed.kube.patch(budget.path, { spec: { paused: true } });
    await Promise.all([first.untilPhase('Paused'), second.untilPhase('Paused')]);
    expect(await first.isCordoned(first.names[0])).toBe(false);
    await unblock();
    await testbed.kube.patch(budget.path, { spec: { paused: false } });

    await Promise.all([first.finish(), second.finish()]);
    expect(await budget.judge()).toBe(1);
    await eventually(async () => (await holders()).length === 0);
  });

  test('counts a slot that the cluster does not show yet: when it is made, and after its workflow is lost or reset', async ({
    onTestFinished,
  }) => {
    const { hook, failing } = await receiver(onTestFinished);
    failing.add('/pre-drain');
    const first = await testbed.fixture({ nodes: 1, rollout: { hooks: [hook('pre-drain')] } });
    const second = await testbed.fixture({ nodes: 1 });
    await first.start();
    await first.untilNodeWait('Hook');
    await budgetOver([first, second], { maxUnavailable: 1 });
    await second.start();

    const reset = () => resetWorkflow(testbed.client, SLOTS_WORKFLOW_ID, () => 0);
    for (const disturb of [() => slots().terminate(), reset, () => slots().cancel(), () => undefined]) {
      const isRefused = ({ pool, refusal, isAwaited }) =>
        pool === second.pool && !isAwaited && refusal?.includes(first.names[0]);
      await eventually(
        async () =>
          (await slots().describe()).status.name === 'RUNNING' && (await slots().query('status')).pools.some(isRefused),
      );
      expect(await second.isCordoned(second.names[0])).toBe(false);
      expect(totalReboots(second)).toBe(0);
      const { runId } = await slots().describe();
      if (await disturb()) await eventually(async () => (await slots().describe()).runId !== runId);
    }
    failing.clear();
    await Promise.all([first.finish(), second.finish()]);
  });

  test("is rebuilt from the cluster when Temporal's database is lost", async ({ onTestFinished }) => {
    const lost = await openTestbed({ sandbox: testbed.sandbox });
    onTestFinished(() => lost.close());
    const [first, second] = await Promise.all([lost.fixture({ nodes: 1 }), testbed.fixture({ nodes: 1 })]);
    const budget = await budgetOver([first, second], { maxUnavailable: 1 });
    await first.blockDrainOf(first.names[0]);
    await first.start();
    await first.untilNodeWait('DisruptionBudget');
    await lost.workers[0].kill();

    await second.start();
    await second.until(({ waits }) => waits[0]?.message.includes(`${first.names[0]} (pool ${first.pool})`));
    expect((await cli(['release', first.pool], { env: testbed.env })).code).toBe(0);

    await second.finish();
    expect(await budget.judge()).toBe(1);
  });

  test('that is not valid holds every pool, and is named', async ({ onTestFinished }) => {
    const fixture = await testbed.fixture({ nodes: 1 });
    const budget = await budgetOver([fixture], { maxUnavailable: 1, nodeSelector: { matchLabels: { 'a b': 'c' } } });
    onTestFinished(() => testbed.kube.delete(budget.path));
    await fixture.start();
    expect((await fixture.untilWait('Unreadable')).message).toContain(
      `Budget ${budget.name} is not valid: spec.nodeSelector`,
    );
    await testbed.kube.delete(budget.path);
    await fixture.finish();
  });
});

describe('the quorum', () => {
  const members = [];
  afterEach(() => Promise.all(members.splice(0).map(([fixture, name]) => fixture.fleet.remove(name))));

  /** A pool of one node, with etcd as a static pod. */
  async function member(role: string, annotations = {}) {
    const fixture = await testbed.fixture({ nodes: 1 });
    const [name] = fixture.names;
    members.push([fixture, name]);
    await label(fixture, () => ({ [`node-role.kubernetes.io/${role}`]: '' }));
    const { metadata, spec } = podTemplate({
      ...{ name: 'etcd', podSpec: { nodeName: name } },
      annotations: { 'kubernetes.io/config.mirror': 'hash', ...annotations },
    });
    await testbed.kube.create(paths.pods(fixture.pool), { metadata: { ...metadata, name: 'etcd' }, spec });
    await eventually(async () =>
      (await fixture.pods())[0].status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True'),
    );
    return fixture;
  }

  test('takes control-plane and etcd nodes one at a time across pools, with no resource', async () => {
    await runAll(await Promise.all([member('control-plane'), member('control-plane'), member('etcd')]));
    expect(await judge([], 'quorum')).toBe(1);
  });

  test('waits for a node whose static pod is not Ready on the new image, even once that is skipped', async () => {
    const first = await member('control-plane', { [POD_ANNOTATIONS.unreadyOn]: testbed.image.digest });
    const second = await member('control-plane');
    await first.start();
    expect((await first.untilNodeWait('StaticPods')).holdsSlot).toBe(true);
    await second.start();
    await testbed.rollouts.skipNode(first.pool, first.names[0]);
    await first.finish();

    await second.until(({ waits }) => waits[0]?.message.includes(`${first.names[0]} (a static pod is not Ready)`));
    expect(totalReboots(second)).toBe(0);
    await testbed.kube.patch(paths.pods(first.pool, 'etcd'), {
      metadata: { annotations: { [POD_ANNOTATIONS.unreadyOn]: null } },
    });

    await second.finish();
    await judge([], 'quorum');
  });
});
