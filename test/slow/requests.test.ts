import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, inject, test } from 'vitest';
import { missingPermissions } from '../../adapters/kube/access.js';
import { KubeClient } from '../../adapters/kube/client.js';
import { findConnection } from '../../adapters/kube/connection.js';
import { paths } from '../../adapters/kube/paths.js';
import { API_GROUP, API_VERSION, FORWARDED_SIGNAL, REQUEST_POLICY } from '../../model/api/names.js';
import { inPackage } from '../../sandbox/package.js';
import { startSandbox } from '../../sandbox/sandbox.js';
import { startControllerProcess } from '../../sandbox/worker-process.js';
import { serviceAccountPath } from '../../sandbox/workloads.js';
import { cli } from '../support/cli.js';
import { blocksOf } from '../support/manual.js';
import { openTestbed } from '../support/testbed.js';
import { writeKubeconfig } from '../support/kubeconfig.js';
import { eventually } from '../support/wait.js';

const NAMESPACE = 'bootc-rollout';
const HOLD_LABEL = 'hold-answer';
const DIGEST = `sha256:${'d'.repeat(64)}`;
const users = {};
let sandbox, testbed, kube;
let replicas = [];

function run(program, args, { env = {}, input = '' } = {}) {
  return new Promise((resolve) => {
    const options = { env: { ...process.env, ...sandbox.env, ...env } };
    const child = execFile(inject('sandbox').programs[program], args, options, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
    child.stdin.end(input);
  });
}

async function mustRun(...args) {
  const result = await run(...args);
  expect(result.code, result.stderr).toBe(0);
}

/** A service account's real token, in a kubeconfig and in a client. */
async function logIn(account) {
  const { status } = await kube.create(`${serviceAccountPath(NAMESPACE, account)}/token`, { spec: {} });
  const kubeconfig = await writeKubeconfig(sandbox, account, status.token);
  const client = new KubeClient(await findConnection({ kubeconfig }));
  return (users[account] = { kubeconfig, client, name: `system:serviceaccount:${NAMESPACE}:${account}` });
}

async function addUser(account, role = `os-${account}`) {
  await kube.create(`${paths.namespaces(NAMESPACE)}/serviceaccounts`, { metadata: { name: account } });
  await kube.create('/apis/rbac.authorization.k8s.io/v1/clusterrolebindings', {
    metadata: { name: account },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: role },
    subjects: [{ kind: 'ServiceAccount', namespace: NAMESPACE, name: account }],
  });
  const user = await logIn(account);
  await eventually(() => user.client.find(paths.requests('any')).then(() => true));
}

/** The plugin as kubectl finds it on PATH, with no way to Temporal. */
const plugin = (user, ...args) =>
  run('kubectl', ['bootc-rollout', ...args], {
    env: {
      KUBECONFIG: users[user].kubeconfig,
      PATH: [join(sandbox.dir, 'plugins'), process.env.PATH].join(delimiter),
      TEMPORAL_ADDRESS: 'not an address',
    },
  });

async function startControllers() {
  const env = { ...testbed.env, KUBECONFIG: users['os-controller'].kubeconfig };
  replicas = await Promise.all([startControllerProcess(env), startControllerProcess(env)]);
}

async function killControllers() {
  await Promise.all(replicas.map((replica) => replica.kill()));
  replicas = [];
}

const manifestOf = (user, spec, metadata = { generateName: 'test-' }) => ({
  apiVersion: API_VERSION,
  kind: 'BootcRolloutRequest',
  metadata,
  spec: { by: users[user].name, ...spec },
});
const create = (user, ...rest) => users[user].client.create(paths.requests(), manifestOf(user, ...rest));
const tryToCreate = (user, spec) =>
  users[user].client.create(paths.requests(), manifestOf(user, spec), { dryRun: 'All' }).then(() => 'admitted', String);
const reread = ({ metadata }) => kube.find(paths.requests(metadata.name));
const answerOf = (request) =>
  eventually(async () => {
    const { status } = await reread(request);
    return status?.result && status;
  });
const ask = async (...args) => answerOf(await create(...args));

/** The controller acts on such a request, and cannot write its answer: as if it died between the two. */
const createHeld = (user, spec) => create(user, spec, { generateName: 'held-', labels: { [HOLD_LABEL]: '' } });
const letAnswer = ({ metadata }) =>
  kube.patch(paths.requests(metadata.name), { metadata: { labels: { [HOLD_LABEL]: null } } });

async function installHoldPolicy() {
  const resources = ['bootcrolloutrequests/status'];
  const matchConstraints = {
    objectSelector: { matchLabels: { [HOLD_LABEL]: '' } },
    resourceRules: [{ apiGroups: [API_GROUP], apiVersions: ['*'], operations: ['UPDATE'], resources }],
  };
  const metadata = { name: HOLD_LABEL };
  const validations = [{ expression: '!has(object.status.result)' }];
  await kube.create(paths.admissionPolicies(), { metadata, spec: { matchConstraints, validations } });
  await kube.create(paths.admissionBindings(), {
    metadata,
    spec: { policyName: HOLD_LABEL, validationActions: ['Deny'] },
  });
}

async function poolFixture(options) {
  const fixture = await testbed.fixture(options);
  const read = () => kube.get(paths.pools(fixture.pool));
  return {
    ...fixture,
    read,
    apply: (...changes) => kube.apply(paths.pools(fixture.pool), fixture.manifest(...changes), 'git'),
    reaches: (reason) =>
      eventually(async () => {
        const { metadata, status } = await read();
        expect(status.conditions.find(({ type }) => type === 'Ready').reason).toBe(reason);
        return status.observedGeneration === metadata.generation && status;
      }),
    recordsOf: async ({ metadata }) =>
      ((await fixture.status()).requests ?? []).filter(({ resource }) => resource?.uid === metadata.uid),
  };
}

// A cluster of its own, with the chart installed. Two controllers run with the token of the chart's account.
beforeAll(async () => {
  sandbox = await startSandbox({ crds: false });
  kube = sandbox.kube;
  await mustRun('helm', [
    ...['install', 'os', inPackage('deploy/chart'), `--namespace=${NAMESPACE}`, '--create-namespace'],
    '--set=worker.replicas=0,controller.replicas=0,daemon.enabled=false',
  ]);
  await installHoldPolicy();
  mkdirSync(join(sandbox.dir, 'plugins'));
  const [name, path] = Object.entries(JSON.parse(readFileSync(inPackage('package.json'), 'utf8')).bin)[1];
  symlinkSync(inPackage(path), join(sandbox.dir, 'plugins', name));
  await Promise.all([logIn('os-controller'), ...['viewer', 'operator', 'approver'].map((role) => addUser(role))]);
  [testbed] = await Promise.all([openTestbed({ sandbox }), addUser('admin', 'cluster-admin')]);
  await startControllers();
  await eventually(async () => (await ask('operator', { pool: 'none', action: 'pause' })).verified);
});

afterAll(async () => {
  await killControllers();
  for (const { client } of Object.values(users)) client.close();
  await testbed?.close();
  await sandbox?.stop();
});

const ACTIONS = {
  ...{ pause: {}, resume: {}, retry: {}, skip: { node: 'n' }, rollback: {}, abort: {} },
  ...{ approve: { digest: DIGEST }, 'clear-gate': { gate: 'g' }, promote: { digest: DIGEST } },
  expedite: { digest: DIGEST, until: '2030-01-01T00:00:00Z' },
};

async function admittedActions(user, target) {
  const admitted = [];
  for (const [action, fields] of Object.entries(ACTIONS)) {
    const outcome = await tryToCreate(user, { ...target, action, ...fields });
    if (outcome === 'admitted') admitted.push(action);
    else expect(outcome).toContain('answered 403');
  }
  return admitted;
}

describe('the roles', () => {
  test.for([
    ['viewer', []],
    ['operator', ['pause', 'resume', 'retry', 'skip', 'rollback', 'abort']],
    ['approver', ['approve', 'clear-gate', 'expedite']],
  ])('%s may ask for %j, and has no other way to an image or to Temporal', async ([user, actions]) => {
    expect(await admittedActions(user, { pool: 'workers' })).toEqual(actions);
    expect(await admittedActions(user, { fleet: 'os' })).toEqual(actions);
    const writes = ['update', 'patch', 'delete'];
    const needs = [
      ...['bootcnodepools', 'bootcnodepools/status', 'bootcnodes', 'bootcdisruptionbudgets'].map((resource) => ({
        ...{ group: API_GROUP, resource, verbs: ['create', ...writes] },
      })),
      ...['', '/status'].map((part) => ({ group: API_GROUP, resource: `bootcrolloutrequests${part}`, verbs: writes })),
      ...['secrets', 'pods/exec', 'pods/portforward', 'services/proxy', 'serviceaccounts/token'].map((resource) => ({
        ...{ group: '', resource, verbs: ['get', 'create'], namespace: NAMESPACE },
      })),
    ];
    const all = needs.flatMap(({ resource, verbs }) => verbs.map((verb) => `${verb} ${resource}`));
    expect(await missingPermissions(users[user].client, needs)).toEqual(all);
  });

  test("the manual's role for one pool reaches no other", async () => {
    await mustRun('kubectl', ['apply', '-f', '-'], { input: blocksOf('docs/access.md', 'Roles', 'yaml')[0] });
    await addUser('team', 'gpu-approver');
    expect(await admittedActions('team', { pool: 'gpu' })).toEqual(['pause', 'approve']);
    expect(await tryToCreate('team', { pool: 'workers', action: 'pause' })).toContain('may not pause workers');
  });

  test('nobody may ask in the name of another, not even an admin', async () => {
    for (const user of ['operator', 'admin']) {
      const outcome = await tryToCreate(user, { pool: 'workers', action: 'pause', by: 'someone' });
      expect(outcome).toContain(`spec.by must be your own user name, ${users[user].name}.`);
    }
  });
});

describe('a request', () => {
  test.for([
    [{ action: 'approve' }, 'digest is required'],
    [{ action: 'expedite', digest: DIGEST }, 'until is required'],
    [{ action: 'skip' }, 'skip needs a node'],
    [{ action: 'pause', node: 'n' }, 'node is only for'],
    [{ action: 'pause', fleet: 'os' }, 'either a pool or a fleet'],
    [{ action: 'reboot' }, 'Unsupported value'],
  ])('with %j is not stored', async ([spec, problem]) => {
    expect(await tryToCreate('admin', { pool: 'workers', ...spec })).toContain(problem);
  });

  test.for([
    [{ pool: 'none', action: 'promote', digest: DIGEST }, 'There is no BootcNodePool none'],
    [{ fleet: 'os', action: 'pause' }, 'There is no BootcFleet os'],
    [{ pool: 'none', action: 'pause' }, 'There is no BootcNodePool none'],
  ])('with %j is refused, and neither it nor its answer can be changed', async ([spec, message]) => {
    const request = await create('admin', spec);
    expect(await answerOf(request)).toMatchObject({ result: 'Refused', message: expect.stringContaining(message) });
    const path = paths.requests(request.metadata.name);
    await expect(kube.patch(path, { spec: { reason: 'later' } })).rejects.toThrow('cannot be changed');
    await expect(kube.patch(`${path}/status`, { status: { result: null } })).rejects.toThrow('cannot be changed');
  });

  test('is deleted a week after its answer only if its name was generated', async () => {
    const spec = { pool: 'none', action: 'pause' };
    const old = { status: { result: 'Refused', answeredAt: '2020-01-01T00:00:00Z' } };
    const recent = await create('admin', spec);
    await answerOf(recent);
    const labels = { [HOLD_LABEL]: '' };
    const exported = manifestOf('admin', spec, { name: 'git-abcde', generateName: 'git-', labels });
    const requests = [
      await create('admin', spec, { name: 'from-git', labels }),
      await users.admin.client.apply(paths.requests('git-abcde'), exported, 'git'),
      await createHeld('admin', spec),
    ];
    await killControllers();
    for (const request of requests) {
      await letAnswer(request);
      await kube.patch(`${paths.requests(request.metadata.name)}/status`, old);
    }
    await startControllers();
    await eventually(async () => !(await reread(requests[2])));
    expect((await Promise.all([recent, ...requests].map(reread))).map(Boolean)).toEqual([true, true, true, false]);
  });
});

describe.concurrent('with only kubectl', () => {
  test('an approver and an operator take a pool through a rollout and a rollback', async () => {
    const fixture = await poolFixture({
      nodes: 2,
      rollout: { gates: ['signoff'], batches: [{ size: 1 }, {}], batchPartition: 0 },
    });
    const { pool } = fixture;
    await fixture.apply();
    const watch = plugin('viewer', 'status', pool, '--watch');
    await fixture.reaches('Gate');
    await eventually(async () => (await fixture.read()).status.rollout.counts.staged === 2);

    const screens = await Promise.all([plugin('viewer', 'status', pool), cli(['status', pool], { env: testbed.env })]);
    const [ours, theirs] = screens.map(({ stdout }) => stdout.replace(/\d+m? ?\d*m?s\b|^ *Finish.*\n/gm, ''));
    expect(ours).toContain(`$ kubectl bootc-rollout clear-gate ${pool} signoff`);
    expect(ours.replaceAll('kubectl bootc-rollout', 'bootc-rollout')).toBe(theirs);

    const denied = await plugin('operator', 'clear-gate', pool, 'signoff');
    expect(denied).toMatchObject({ code: 1, stderr: expect.stringContaining(`may not clear-gate ${pool}`) });
    const cleared = await plugin('approver', 'clear-gate', pool, 'signoff', '--reason', 'CHG-1');
    expect(cleared).toEqual({
      code: 0,
      stdout: `clearGate by ${users.approver.name} (CHG-1): gate signoff is open.\n`,
      stderr: '',
    });
    await fixture.reaches('Approval');
    const stale = await plugin('approver', 'approve', pool, '--digest', DIGEST);
    expect(stale).toMatchObject({ code: 1, stderr: expect.stringContaining(`, not ${DIGEST}`) });
    expect(await plugin('approver', 'approve', pool)).toMatchObject({ code: 0 });
    expect(await watch).toMatchObject({ code: 0, stdout: expect.stringContaining(`${pool} is Succeeded`) });
    await fixture.finish();
    const by = users.approver.name;
    expect((await fixture.status()).requests).toMatchObject([
      { name: 'clearGate', by, verified: true, reason: 'CHG-1', result: 'Accepted' },
      { name: 'approve', by, verified: true, result: 'Refused' },
      { name: 'approve', by, verified: true, result: 'Accepted' },
    ]);
    expect((await testbed.rollouts.report(pool)).requests.filter((each) => each.by === by)).toHaveLength(3);

    expect(await ask('operator', { pool, action: 'pause' })).toMatchObject({ result: 'Refused' });
    expect(await ask('operator', { pool, action: 'rollback', digest: DIGEST })).toMatchObject({ result: 'Refused' });
    expect(await plugin('operator', 'rollback', pool, '--to', DIGEST)).toMatchObject({ code: 2 });
    expect(await ask('operator', { pool, action: 'retry' })).toMatchObject({ result: 'Refused' });
    const { rolloutId } = await fixture.status();
    expect(await plugin('operator', 'rollback', pool, '--wait', '--reason', 'INC-7')).toMatchObject({ code: 0 });
    const [first, ...later] = (await testbed.rollouts.report(pool, rolloutId)).requests;
    expect(first).toMatchObject({ by: 'the controller', reason: 'generation 1 of the BootcNodePool' });
    expect(later.slice(3)).toMatchObject(
      ['pause', 'rollback', 'retry'].map((name) => ({ name, result: 'Refused', verified: true })),
    );
    expect((await testbed.rollouts.report(pool)).requests).toMatchObject(
      ['start', 'rollback'].map((name) => ({ name, by: users.operator.name, reason: 'INC-7', verified: true })),
    );
    expect(fixture.digests()).toEqual([testbed.oldImage.digest, testbed.oldImage.digest]);
    expect(await plugin('viewer', 'status', pool, '--watch')).toMatchObject({ code: 6 });
    expect((await plugin('viewer', 'status')).stdout).toMatch(new RegExp(`${pool} +RolledBack +2/2`));
  });

  test('an operator declines the image that waits, and names the one that is meant', async () => {
    const fixture = await poolFixture({ nodes: 1 });
    const { pool } = fixture;
    let edits = 0;
    // An edit has the tag looked up at once.
    const push = async () => {
      const image = await testbed.registry.push(`acme/os:${pool}`);
      await fixture.apply(
        { drainTimeoutSeconds: 600 + edits++ },
        { image: { ref: image.ref, updatePolicy: 'Manual' } },
      );
      return image;
    };
    const waitsWith = ({ digest }) =>
      eventually(async () => (await fixture.reaches('ImageApproval')).rollout.image.digest === digest);
    const running = await push();
    await fixture.reaches('AllUpdated');
    const replaced = await push();
    await waitsWith(replaced);
    const waiting = await push();
    await waitsWith(waiting);

    expect(await plugin('approver', 'approve', pool, '--digest', replaced.digest)).toMatchObject({ code: 1 });
    expect(await plugin('operator', 'rollback', pool, '--digest', running.digest)).toMatchObject({ code: 1 });
    expect(await plugin('operator', 'rollback', pool, '--digest', waiting.digest, '--wait')).toMatchObject({ code: 0 });

    expect((await fixture.reaches('RolledBack')).memory.rejectedDigests).toEqual([waiting.digest]);
    expect([fixture.digests(), fixture.fleet.node(fixture.names[0]).reboots]).toEqual([[running.digest], 1]);
  });

  test('an operator sees why a node is held, skips it, aborts and retries', async () => {
    const fixture = await poolFixture({ nodes: 2 });
    const { pool, names } = fixture;
    const [, unblock] = await Promise.all(names.map((name, index) => fixture.blockDrainOf(name, `db-${index}`)));
    await fixture.apply({ drain: { force: true } });
    const isHeld = (name) =>
      eventually(async () =>
        (await fixture.read()).status.rollout.nodes.some(
          (node) => node.name === name && node.wait.reason === 'DisruptionBudget',
        ),
      );
    await isHeld(names[0]);
    expect((await plugin('viewer', 'status', pool, '--node', names[0])).stdout).toContain(
      `$ kubectl bootc-rollout skip ${pool} ${names[0]}`,
    );
    expect(await plugin('operator', 'skip', pool, names[0])).toMatchObject({ code: 0 });
    await isHeld(names[1]);
    expect(await plugin('operator', 'abort', pool, '--wait', '--reason', 'incident')).toMatchObject({ code: 0 });
    expect(await plugin('viewer', 'status', pool, '--watch')).toMatchObject({ code: 7 });
    expect((await testbed.rollouts.report(pool)).requests.at(-1)).toMatchObject({
      name: 'abort',
      by: users.operator.name,
      reason: 'incident',
    });

    await unblock();
    expect(await ask('operator', { pool, action: 'retry', node: names[1] })).toMatchObject({ result: 'Refused' });
    expect(await plugin('operator', 'retry', pool, '--reason', 'mended')).toMatchObject({ code: 0 });
    await fixture.reaches('NodesSkipped');
    expect((await testbed.rollouts.report(pool)).requests).toMatchObject([
      { name: 'retry', by: users.operator.name, reason: 'mended', verified: true, result: 'Accepted' },
      { name: 'start', reason: expect.stringMatching(`^retry by ${users.operator.name}, in request .*: mended$`) },
    ]);
    expect(fixture.reboots()).toEqual([0, 1]);
    expect(await fixture.referee.violations({ ended: true })).toEqual([]);
  });
});

test('requests are done once, though the controllers die between acting and answering', async () => {
  const gated = { nodes: 1, rollout: { gates: ['signoff'] } };
  const [open, later, stopped, done] = await Promise.all([gated, gated, gated, { nodes: 1 }].map(poolFixture));
  const { rollouts } = testbed;
  const abort = async (fixture) => {
    await fixture.reaches('Gate');
    await rollouts.abort(fixture.pool);
    await fixture.reaches('Aborted');
  };

  const pauseAcrossRuns = async () => {
    await open.start({ owner: 'resource', continueAsNewAfterEvents: 40 });
    await open.apply();
    await open.reaches('Gate');
    const request = await createHeld('operator', { pool: open.pool, action: 'pause' });
    await open.untilPhase('Paused');
    const { claim } = (await reread(request)).status;
    await eventually(async () => {
      await rollouts.request(open.pool, { name: 'resume' });
      return (await open.handle.describe()).runId !== claim.position;
    });
    // As a replica that stalled would.
    const { uid, name } = request.metadata;
    await open.handle.signal(FORWARDED_SIGNAL, { uid, name, verified: true, claimedAt: claim.at, spec: request.spec });
    return request;
  };
  const gateOfEarlierRollout = async () => {
    await later.apply({ gates: ['signoff', 'other'] });
    await later.reaches('Gate');
    const request = await createHeld('approver', { pool: later.pool, action: 'clear-gate', gate: 'signoff' });
    await eventually(async () => (await later.recordsOf(request)).length > 0);
    await abort(later);
    await later.apply();
    await later.reaches('Gate');
    return request;
  };
  const retryThenAbort = async () => {
    await stopped.apply();
    await abort(stopped);
    const request = await createHeld('operator', { pool: stopped.pool, action: 'retry' });
    await abort(stopped);
    return request;
  };
  const rollBack = async () => {
    await done.apply();
    await done.reaches('AllUpdated');
    const request = await createHeld('operator', { pool: done.pool, action: 'rollback', digest: testbed.image.digest });
    await done.reaches('RolledBack');
    return request;
  };
  const requests = await Promise.all([pauseAcrossRuns(), gateOfEarlierRollout(), retryThenAbort(), rollBack()]);

  await killControllers();
  expect((await Promise.all(requests.map(reread))).filter(({ status }) => status.result)).toEqual([]);
  await Promise.all(requests.map(letAnswer));
  await startControllers();
  expect(await Promise.all(requests.map(answerOf))).toMatchObject(
    requests.map(() => ({ result: 'Accepted', verified: true })),
  );

  expect(await open.recordsOf(requests[0])).toHaveLength(1);
  expect((await open.status()).pause).toBeUndefined();
  expect(await later.status()).toMatchObject({ waits: [{ reason: 'Gate' }] });
  expect(await later.recordsOf(requests[1])).toEqual([]);
  expect((await stopped.read()).status.memory.abortedGeneration).toBe(1);
  const statesOf = async ({ pool }) => (await rollouts.history(pool)).map(({ state }) => state);
  expect(await Promise.all([stopped, done].map(statesOf))).toEqual([
    ['Aborted', 'Aborted'],
    ['RolledBack', 'Succeeded'],
  ]);
});

test('without the policy the author is unverified, and a policy that comes later does not change that', async () => {
  const fixture = await poolFixture({ nodes: 1, rollout: { gates: ['signoff'] } });
  const spec = { pool: fixture.pool, action: 'pause', by: 'someone' };
  await fixture.apply();
  await fixture.reaches('Gate');
  const binding = await kube.get(paths.admissionBindings(REQUEST_POLICY));
  await kube.delete(paths.admissionBindings(REQUEST_POLICY));
  const first = await eventually(() => create('admin', spec));
  expect(await answerOf(first)).toMatchObject({ result: 'Accepted', verified: false });
  expect(await fixture.recordsOf(first)).toMatchObject([{ by: 'someone', verified: false }]);

  await killControllers();
  const [second, third] = [await create('admin', spec), await create('admin', { ...spec, action: 'resume' })];
  await kube.create(paths.admissionBindings(), { metadata: { name: REQUEST_POLICY }, spec: binding.spec });
  await startControllers();
  expect(await Promise.all([second, third].map(answerOf))).toMatchObject([{ verified: false }, { verified: false }]);
  expect((await fixture.status()).requests.map(({ name }) => name)).toEqual(['pause', 'pause', 'resume']);
});

test('while Temporal is away the plugin exits with 4, and its request is done afterwards', async () => {
  const fixture = await poolFixture({ nodes: 1, rollout: { gates: ['signoff'] } });
  const { pool } = fixture;
  await fixture.apply();
  await fixture.reaches('Gate');
  await sandbox.temporal.kill();
  await fixture.reaches('TemporalUnavailable');
  expect(await Promise.all([plugin('viewer', 'status', pool), plugin('operator', 'pause', pool)])).toMatchObject([
    { code: 4 },
    { code: 4, stderr: expect.stringContaining('The request is recorded') },
  ]);
  await sandbox.temporal.start();
  await fixture.reaches('Paused');
});

test('with the CRDs of an earlier release, pools are rolled out as before', async () => {
  await killControllers();
  await mustRun('kubectl', ['delete', 'crd', `bootcrolloutrequests.${API_GROUP}`]);
  const field = '/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/rollout';
  const patch = JSON.stringify([{ op: 'remove', path: field }]);
  await mustRun('kubectl', ['patch', 'crd', `bootcnodepools.${API_GROUP}`, '--type=json', '--patch', patch]);
  await startControllers();
  const fixture = await poolFixture({ nodes: 1 });
  const startedMs = Date.now();
  await fixture.apply();
  await fixture.reaches('AllUpdated');
  const lines = replicas.flatMap(({ log }) => log);
  expect(lines.join()).not.toMatch(/request/i);
  const warnings = lines.filter((line) => line.includes(fixture.pool) && line.includes('drops status.rollout'));
  expect(warnings).not.toEqual([]);
  expect(warnings.length).toBeLessThanOrEqual(replicas.length * Math.ceil((Date.now() - startedMs) / 60_000));
  expect(await plugin('operator', 'pause', fixture.pool)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no CRD'),
  });
});
