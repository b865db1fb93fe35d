import { describe, expect, test } from 'vitest';
import { parseOptions } from '../../../model/api/schema/request.js';
import { isAtRest, runsTarget, wantsTarget } from '../../../model/node/predicates.js';
import { desiredImageFor, targetFor } from '../../../model/node/target.js';
import { interestOf } from '../../../model/pool/interest.js';
import { factsAbout } from '../../../model/pool/planner/facts.js';
import {
  bootcNodeOn,
  clusterOf,
  image,
  NEW,
  NEWER,
  nodeView,
  OLD,
  pinned,
  simulate,
  stateFor,
} from '../../support/model.js';

const [PLAIN, ZSTD, V2] = ['a', 'b', 'c'].map(image);
const indexOf = (index, ...manifests) => ({
  ...index,
  architectures: { amd64: manifests[0][1].digest },
  manifests: manifests.map(([variant, { digest }]) => ({ architecture: 'amd64', variant, digest })),
});
const ALMA = indexOf(NEW, ['default', PLAIN], ['default', ZSTD], ['v2', V2]);
const labelled = (name: string, variant: string) => nodeView(name, { labels: { 'bootc.dev/variant': variant } });

test.each([
  ['its own variant', ALMA, 'v2', false, V2],
  ['its own variant even if that must be signed', ALMA, 'v2', true, V2],
  ['the first of two compressions', ALMA, 'default', false, PLAIN],
  ['the index for a signed default variant', ALMA, 'default', true, NEW],
  ['nothing if its variant is unknown', ALMA, undefined, false, undefined],
  ['nothing if its variant was dropped', { ...NEW, architectures: { amd64: PLAIN.digest } }, 'v2', false, undefined],
  ['the only variant', indexOf(NEW, ['v2', V2]), undefined, false, V2],
  ['a single manifest', { ...V2, architectures: { amd64: V2.digest } }, 'v2', false, V2],
])('a host gets %s', (_, index, variant, signed, expected) => {
  expect(targetFor(index, 'amd64', signed, variant)?.image).toBe(expected && pinned(expected));
});

describe('a rollout of an index with variants', () => {
  function rolling(nodes, options?) {
    const rollout = simulate({ nodes, options });
    rollout.state.image = ALMA;
    return { ...rollout, imageOn: (name: string) => rollout.host(name).bootc.status.booted.image };
  }

  test('follows labels, and holds a node that has none', async () => {
    const { run, state, imageOn, rebooted } = rolling([labelled('a', 'v2'), labelled('b', 'v1'), nodeView('c')]);
    await run();
    expect(['a', 'b', 'c'].map(imageOn)).toEqual([V2, PLAIN, OLD].map(pinned));
    expect(rebooted()).toEqual(['a', 'b']);
    expect(state.members.c.blocked).toMatchObject({
      reason: 'NoImage',
      message: expect.stringContaining('bootc.dev/variant='),
    });
  });

  test('keeps the variant that a host had in the approved image', async () => {
    const { value: options } = parseOptions({ approvedImage: indexOf(NEWER, ['default', image('d')], ['v2', OLD]) });
    const { run, imageOn } = rolling([nodeView('a')], options);
    expect([await run(), imageOn('a')]).toEqual(['Succeeded', pinned(V2)]);
  });

  test.each([ZSTD, V2])('leaves a host that runs one of its manifests', async (booted) => {
    const { run, host, all } = rolling([nodeView('a')]);
    host('a').boot({ image: pinned(booted) });
    expect(await run()).toBe('Succeeded');
    expect([all('reboot'), host('a').bootc.spec.desiredImage]).toEqual([[], pinned(booted)]);
  });

  test('is woken by a new label', () => {
    const factsWith = (node) => factsAbout(interestOf(stateFor()), clusterOf({ nodes: [node] }), 0);
    expect(factsWith(labelled('a', 'v2'))).not.toEqual(factsWith(nodeView('a')));
  });
});

test('a new host that turns out to run the zstd manifest is asked for that one', () => {
  const target = targetFor(ALMA, 'amd64', false, 'default');
  const asking = (desiredImage: string) => ({ ...bootcNodeOn('a', ZSTD), spec: { desiredImage } });
  const first = asking(desiredImageFor(target, undefined));
  expect([runsTarget(first, target), wantsTarget(first, target)]).toEqual([true, false]);
  const second = asking(desiredImageFor(target, first));
  expect([wantsTarget(second, target), isAtRest(second)]).toEqual([true, true]);
});
