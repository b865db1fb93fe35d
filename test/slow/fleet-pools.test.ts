/** A hub against real pools and their controller, where those do more than the simulated pool of the unit tests. */
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { paths } from '../../adapters/kube/paths.js';
import { createRequest } from '../../adapters/kube/requests.js';
import { findCondition } from '../../model/kube/objects.js';
import {
  addFollowingPool,
  fleetManifest,
  registerCluster,
  selfContainedKubeconfig,
  startInstallation,
} from '../../sandbox/clusters.js';
import { startRegistry } from '../../sandbox/registry.js';
import { Stack } from '../../sandbox/stack.js';
import { Rollouts } from '../../starter/index.js';
import { cli } from '../support/cli.js';
import { eventually } from '../support/wait.js';

const stack = new Stack();
/** `lab` is the hub, and the one cluster of every fleet. */
let lab, kube, registry, old, rollouts, fleets;

const poolOf = (name: string) => kube.get(paths.pools(name));
const edit = (name: string, spec: object) => kube.patch(paths.pools(name), { spec });
const reaches = (name: string, reason: string) =>
  eventually(async () => findCondition((await poolOf(name)).status.conditions, 'Ready').reason === reason, {
    what: `${name} to be ${reason}`,
  });

/** A request by someone in the cluster. */
async function askLocally(pool: string, action: string, more = {}) {
  const { metadata } = await createRequest(kube, { generateName: 'test-' }, { pool, action, ...more });
  const { status } = await eventually(async () => {
    const request = await kube.get(paths.requests(metadata.name));
    return request.status?.result && request;
  });
  expect(status).toMatchObject({ result: 'Accepted' });
}

/** A fleet with a pool of the same name, and two images for it. */
async function fixture(name: string, { nodes: count = 1, rollout = {}, ...spec } = {}) {
  const [a, b] = await Promise.all(['a', 'b'].map((tag) => registry.push(`acme/os:${name}-${tag}`)));
  const addPool = (pool: string) =>
    addFollowingPool(stack, lab, {
      ...{ name: pool, fleet: name, nodes: count, image: old.pinned },
      ...{ node: { rebootMs: 200, pullMs: 20 }, rollout: { haltAfterFailures: 1, ...rollout } },
    });
  const pool = await addPool(name);
  const clusters = [
    { ...(await registerCluster(kube, name, await selfContainedKubeconfig(lab.sandbox))), name: 'lab' },
  ];
  const manifest = ({ pinned }) =>
    fleetManifest(name, { image: { ref: pinned }, clusters, stages: [{ name: 'all', clusterSelector: {} }], ...spec });
  async function until(find) {
    let status;
    return eventually(async () => find((status = await fleets.status(name))) && status, { what: `${find}` }).catch(
      async (error) => {
        const { stdout } = await cli(['status', `fleet/${name}`], { env: lab.sandbox.env });
        const { conditions, rollout } = (await poolOf(name)).status;
        throw new Error(
          `${error.message}\n${stdout}\n${JSON.stringify([findCondition(conditions, 'Ready'), rollout?.waits, rollout?.counts])}`,
        );
      },
    );
  }
  return {
    ...{ a, b, pool, addPool, until, manifest },
    start: (image) => fleets.start(manifest(image)),
    setImage: (image) => fleets.setImage(name, image.pinned),
    ends: (phase: string, { digest }) =>
      until(({ summary }) => summary?.phase === phase && summary.image.digest === digest),
    waitsFor: (reason: string) => until(({ clusters: [{ pools }] }) => pools.some((each) => each.reason === reason)),
    closed: () => rollouts.client.workflow.getHandle(`fleet/${name}`).result(),
    join: () => pool.addNodes({ names: [`lab-${name}-new`], labels: { pool: name }, image: old.pinned }),
    digests: () => pool.nodes.map(({ bootedDigest }) => bootedDigest),
  };
}

const FREEZE = { freezes: [{ from: '2020-01-01T00:00:00Z', to: '2099-01-01T00:00:00Z' }] };
const STOP_HALFWAY = { batches: [{ size: 1, soakSeconds: 86_400 }, {}] };
const LONG_SOAK = [{ name: 'all', clusterSelector: {}, soakSeconds: 86_400 }];
const isSoaking = ({ waits }) => waits.some(({ reason }) => reason === 'Soak');

beforeAll(async () => {
  registry = stack.add(await startRegistry());
  old = await registry.push('acme/os:old');
  lab = await startInstallation(stack, 'lab');
  ({ kube } = lab.sandbox);
  rollouts = await Rollouts.connect(lab.sandbox);
  ({ fleets } = rollouts);
  stack.add({ stop: () => rollouts.close() });
});

afterAll(() => stack.stop());

describe.concurrent('a pool that follows a fleet', () => {
  test('takes the image that replaces a halted one, although it waits for another pool', async () => {
    const fleet = await fixture('after');
    const first = await fleet.addPool('after-first');
    await edit('after', { dependsOn: ['after-first'] });
    fleet.pool.nodes[0].comeBackOnOldImage();
    await fleet.start(fleet.a);
    await fleet.until(({ phase }) => phase === 'Halted');
    fleet.pool.nodes[0].comeBackOnOldImage(false);

    // The order in which the two pools hear of it is otherwise a race.
    await askLocally('after-first', 'promote', { digest: fleet.b.digest, stageOnly: true });
    await reaches('after-first', 'Promotion');
    await fleet.setImage(fleet.b);

    await fleet.ends('Succeeded', fleet.b);
    expect([first.nodes[0].bootedDigest, ...fleet.digests()]).toEqual([fleet.b.digest, fleet.b.digest]);
  });

  test('with updatePolicy Manual leaves an approved image that the fleet has given up', async () => {
    const fleet = await fixture('manual', { rollout: { gates: ['change'] } });
    await edit('manual', { image: { updatePolicy: 'Manual' } });
    await fleet.start(fleet.a);
    await fleet.waitsFor('ImageApproval');
    await askLocally('manual', 'approve', { digest: fleet.a.digest });
    expect((await fleet.waitsFor('Gate')).stages[0].slots.used).toBe(0);

    await fleet.setImage(fleet.b);
    await fleets.abort('manual');

    await fleet.waitsFor('ImageApproval');
    await askLocally('manual', 'approve', { digest: fleet.b.digest });
    await askLocally('manual', 'clear-gate', { gate: 'change' });
    await fleet.ends('Succeeded', fleet.b);
    expect([fleet.digests(), fleet.pool.nodes[0].reboots]).toEqual([[fleet.b.digest], 1]);
  });

  test('shows its unhealthy nodes, and goes back, while a node that joined waits to catch up', async () => {
    const fleet = await fixture('joined', { stages: LONG_SOAK, rollout: { failureGraceSeconds: 1 } });
    await fleet.start(fleet.a);
    await fleet.until(isSoaking);
    await edit('joined', { rollout: FREEZE });
    await fleet.join();
    await reaches('joined', 'Freeze');

    await fleet.pool.nodes[0].setReady(false);
    expect((await fleet.until(({ phase }) => phase === 'Halted')).waits[0].message).toContain('lab-joined-1');
    await fleet.pool.nodes[0].setReady(true);
    await fleet.until(isSoaking);

    await fleets.rollback('joined');
    await fleet.ends('RolledBack', fleet.a);
    expect([fleet.digests(), fleet.pool.nodes[1].reboots]).toEqual([[old.digest, old.digest], 0]);
  });

  test('forgets its promotion when it leaves, and does not go back to it on its return', async () => {
    const fleet = await fixture('left');
    await fleet.start(fleet.a);
    await fleet.closed();
    await edit('left', { image: { ref: fleet.b.pinned, fleet: null, repository: null } });
    await eventually(async () => (await poolOf('left')).status.deployedDigest === fleet.b.digest);
    await reaches('left', 'AllUpdated');

    await edit('left', { image: { ref: null, fleet: 'left', repository: fleet.a.repository } });

    await reaches('left', 'Promotion');
    expect(fleet.digests()).toEqual([fleet.b.digest]);
  });

  test('is Ready on the first image after a rollback of the second, which a lost Secret only delays', async () => {
    const fleet = await fixture('second');
    await fleet.start(fleet.a);
    await fleet.closed();
    await fleet.setImage(fleet.b);
    await fleet.closed();
    await kube.delete(paths.secrets('default', 'second'));

    await fleets.rollback('second');

    await fleet.until(({ clusters }) => clusters[0]?.message === 'The Secret default/second does not exist.');
    await registerCluster(kube, 'second', await selfContainedKubeconfig(lab.sandbox));
    expect(await fleet.closed()).toMatchObject({ phase: 'RolledBack', behind: [] });
    await reaches('second', 'AllUpdated');
    expect([fleet.digests(), fleet.pool.nodes[0].reboots]).toEqual([[fleet.a.digest], 3]);
  });

  test('gives its slot back when it is frozen halfway, through a terminated and a cancelled workflow', async () => {
    const fleet = await fixture('halfway', { nodes: 2, rollout: STOP_HALFWAY });
    const workflow = rollouts.client.workflow.getHandle('fleet/halfway');
    await fleet.start(fleet.a);
    await fleet.waitsFor('Soak');
    await workflow.terminate();
    await fleet.start(fleet.a);
    await fleet.until(({ clusters }) => clusters[0]?.phase === 'Rolling');

    await edit('halfway', { rollout: { ...FREEZE, batches: null } });
    await fleet.until(({ clusters, stages }) => clusters[0].phase === 'Waiting' && stages[0].slots.used === 0);
    await workflow.cancel();
    await expect(fleet.closed()).rejects.toThrow('cancelled');
    await edit('halfway', { rollout: { freezes: null } });
    await reaches('halfway', 'Promotion');
    expect(fleet.digests().toSorted()).toEqual([old.digest, fleet.a.digest].toSorted());

    await fleet.start(fleet.a);
    await fleet.ends('Succeeded', fleet.a);
    expect(fleet.pool.nodes.map(({ reboots }) => reboots)).toEqual([1, 1]);
  });

  test('waits for its turn to go back to the image that it ran before', async () => {
    const fleet = await fixture('back', {
      nodes: 2,
      stages: [{ name: 'all', clusterSelector: {}, approval: 'Manual' }],
    });
    const awaitsApproval = ({ digest }) =>
      fleet.until(({ image, waits }) => image.digest === digest && waits[0]?.reason === 'Approval');
    const approve = (image) => awaitsApproval(image).then(() => fleets.approve('back', { digest: image.digest }));
    await fleet.start(fleet.a);
    await approve(fleet.a);
    await fleet.closed();
    await edit('back', { rollout: STOP_HALFWAY });
    await fleet.setImage(fleet.b);
    await approve(fleet.b);
    await fleet.waitsFor('Soak');

    await fleet.setImage(fleet.a);
    await fleets.abort('back');

    await eventually(async () => {
      const { image, waits } = (await poolOf('back')).status.rollout;
      return image.digest === fleet.a.digest && waits.some(({ reason }) => reason === 'Promotion');
    });
    expect(new Set(fleet.digests())).toEqual(new Set([fleet.a.digest, fleet.b.digest]));
    await edit('back', { rollout: { batches: null } });
    await approve(fleet.a);
    await fleet.ends('Succeeded', fleet.a);
    expect(fleet.digests()).toEqual([fleet.a.digest, fleet.a.digest]);
  });

  test('drops an image that is rolled back just as it was promoted', async () => {
    const fleet = await fixture('quick');
    await fleet.start(fleet.a);
    await eventually(async () => (await poolOf('quick')).status.memory.promotion, { longestIntervalMs: 10 });

    await fleets.rollback('quick');

    expect(await fleet.closed()).toMatchObject({ phase: 'RolledBack' });
    await reaches('quick', 'RolledBack');
    await eventually(async () => !(await kube.find(paths.bootcNodes('lab-quick-1')))?.status?.staged);
    expect(fleet.digests()).toEqual([old.digest]);
  });

  test('needs a new turn after its own abort, and names a mirror that lacks the next image', async () => {
    const fleet = await fixture('aborted');
    const [node] = fleet.pool.nodes;
    node.comeBackOnOldImage();
    await fleet.start(fleet.a);
    await fleet.until(({ phase }) => phase === 'Halted');
    node.comeBackOnOldImage(false);
    await askLocally('aborted', 'abort');
    await fleet.waitsFor('Aborted');
    await fleets.rollback('aborted');
    await fleet.closed();

    await askLocally('aborted', 'retry');

    await eventually(async () =>
      (await poolOf('aborted')).status.rollout.waits.some(({ reason }) => reason === 'Promotion'),
    );
    expect([node.bootedDigest, node.reboots]).toEqual([old.digest, 1]);

    await edit('aborted', { image: { repository: `${old.repository}-mirror` } });
    await fleet.setImage(fleet.b);
    await fleet.until(({ waits }) => waits[0]?.message.includes(`os-mirror@${fleet.b.digest}`));
  });
});
