import { expect, test } from 'vitest';
import { hasStaged, runsTarget, wantsTarget } from '../../../model/node/predicates.js';
import { desiredImageFor, targetFor } from '../../../model/node/target.js';
import { digest, image, rig } from './rig.js';

const architectures = { amd64: digest('c') };
const target = targetFor(
  { repository: 'registry.example/acme/os', digest: digest('b'), architectures },
  'amd64',
  false,
);

/** A host that has been asked for its platform's manifest, which has these traits. */
async function askedWith(traits: object) {
  const node = rig({ images: { [digest('b')]: { architectures }, [digest('c')]: traits } });
  await node.set({ desiredImage: desiredImageFor(target, undefined) });
  return node;
}

test('a host whose policy refuses the unsigned manifest stages the signed index', async () => {
  const { api, set, wait, expectReport } = await askedWith({ unsigned: true });
  expect([api.node.spec.desiredImage, wantsTarget(api.node, target)]).toEqual([image('c'), false]);

  await set({ desiredImage: desiredImageFor(target, api.node) });
  expectReport('Staged');
  expect([api.node.spec.desiredImage, hasStaged(api.node, target)]).toEqual([image('b'), true]);

  await set({ desiredImageState: 'Booted' });
  await wait(60_000);
  expect([runsTarget(api.node, target), wantsTarget(api.node, target)]).toEqual([true, true]);
});

test.each([{}, { unpullable: true }])('a host is not asked for the index for a manifest that is %j', async (traits) => {
  expect(wantsTarget((await askedWith(traits)).api.node, target)).toBe(true);
});

test("nor is one with bootc-operator's daemon", async () => {
  const { node } = (await askedWith({ unsigned: true })).api;
  expect(wantsTarget({ ...node, status: { ...node.status, bootId: undefined } }, target)).toBe(true);
});
