/** What a build keeps outside Temporal: the controller's memory in a pool, and the daemon's records on a host. */
import { join } from 'node:path';
import { expect } from 'vitest';
import { Informer } from '../../adapters/kube/informer.js';
import { paths } from '../../adapters/kube/paths.js';
import { spawnOwned } from '../../sandbox/process.js';
import { storedName, writeText } from '../support/histories.js';
import { eventually } from '../support/wait.js';
import { scrubbed } from './capture.js';
import { build, recordFiles, useRecorder } from './recorder.js';

const { testbed } = useRecorder();
const [POOLS, DAEMON, BOOTC_NODE] = ['pools.json', 'daemon.json', 'bootc-node.json'].map((file) =>
  storedName(build.version, file),
);

const withoutManagedFields = (object) => ({ ...object, metadata: { ...object.metadata, managedFields: undefined } });
const writeJson = (name: string, value) => writeText(name, `${JSON.stringify(scrubbed(value), null, 2)}\n`);

/** Some fields of the memory rule each other out, so it takes several versions of the pool to show them all. */
function fewestWithEveryField(versions, shown: string[] = []) {
  const newIn = ({ status }) => Object.keys(status?.memory ?? {}).filter((field) => !shown.includes(field));
  const [fullest] = versions.toSorted((a, b) => newIn(b).length - newIn(a).length);
  return newIn(fullest).length > 0 ? [fullest, ...fewestWithEveryField(versions, [...shown, ...newIn(fullest)])] : [];
}

recordFiles([POOLS], async ({ onTestFinished }) => {
  const { kube, rollouts, registry } = testbed;
  const { child } = spawnOwned(process.execPath, [join(build.folder, 'dist/cli/main.js'), 'controller'], {
    env: { ...process.env, ...testbed.env, BOOTC_ROLLOUT_TAG_INTERVAL: '2s' },
    stdio: 'ignore',
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const fixture = await testbed.fixture({ nodes: 2, rollout: { rebootOnRequest: true } });
  const { pool, names } = fixture;
  const versions = [];
  const onChange = (now) => void (now?.metadata.name === pool && versions.push(now));
  const informer = new Informer(kube, { path: paths.pools(), keep: withoutManagedFields, onChange });
  onTestFinished(() => informer.stop());
  await informer.ready();
  const remembers = (field: string) =>
    eventually(() => versions.some(({ status }) => status?.memory?.[field] !== undefined), { what: field });
  const moveTag = () => registry.push(`acme/os:${pool}`);
  const image = { ref: (await moveTag()).ref, updatePolicy: 'Manual' };
  const apply = (rollout = {}, spec = {}) =>
    kube.apply(paths.pools(pool), fixture.manifest(rollout, { image, reboot: { id: 'first' }, ...spec }), 'git');

  await apply({ paused: true });
  await fixture.untilWait('PausedInSpec');
  await rollouts.skipNode(pool, names[1]);
  await apply();
  await remembers('rebootId');

  await moveTag();
  await fixture.untilWait('ImageApproval');
  await rollouts.rollback(pool);
  await remembers('rejectedDigests');
  await eventually(async () => !(await rollouts.isRunning(pool)));

  // The blocked drain keeps a catch-up open, so that it is the one to take the approval.
  const { digest } = await moveTag();
  await fixture.untilWait('ImageApproval');
  await fixture.blockDrainOf(names[0]);
  await fixture.patchNode(names[0], { metadata: { annotations: { 'bootc.dev/reboot-needed': 'true' } } });
  await fixture.untilNodeWait('DisruptionBudget');
  await rollouts.pause(pool, { by: 'on-call', reason: 'An incident' });
  await remembers('pause');
  await rollouts.approve(pool, { digest });
  await remembers('clearedDigest');

  await apply({}, { reboot: { id: 'second' }, pullSecretRef: { namespace: pool, name: 'missing' } });
  await Promise.all(['lookupProblem', 'refusal'].map(remembers));
  await rollouts.abort(pool);
  await remembers('abortedGeneration');

  writeJson(POOLS, fewestWithEveryField(versions));
});

recordFiles([DAEMON, BOOTC_NODE], async () => {
  const fixture = await testbed.fixture({ nodes: 1, spec: { reboot: { id: 'first' } } });
  const [node] = fixture.fleet.nodes;
  // A first reboot that fails leaves an outcome and a reboot ID beside the second's attempt.
  node.comeBackOnOldImage();
  await fixture.start();
  await fixture.untilPhase('Halted');
  node.neverReturn();
  await testbed.rollouts.retryNode(fixture.pool, node.name);
  await eventually(() => node.reboots === 2);

  const text = node.host.machine.files.read('/var/lib/bootc-rollout/daemon.json');
  expect(JSON.parse(text)).toMatchObject({ attempt: { step: { kind: 'issued' } } });
  writeText(DAEMON, scrubbed(text));
  writeJson(BOOTC_NODE, withoutManagedFields(await fixture.bootcNode(node.name)));
});
