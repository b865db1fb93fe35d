/** Compares an image with what nodes run. */
import { hasDigest } from '../api/bootc-node.js';
import { bootedImage } from '../node/predicates.js';
import { targetFor, variantOf } from '../node/target.js';
import type { Machine } from '../pool/planner/draft.js';
import { clip, listSome } from '../text/text.js';
import { bytesToPull, olderBy, type Age, type Build } from './build.js';
import type { ImageDetails, Pull } from './details.js';
import type { ResolvedImage } from './image.js';

const MAX_LABEL_LENGTH = 64;

export interface Move {
  machine: Machine;
  /** The digest of the manifest that it would be given. */
  to: string;
  /** False if it runs that already. */
  isDue: boolean;
}

/** A node for which the image has no manifest is left out. */
export function movesTo(image: ResolvedImage, members: readonly Machine[], approvedImage?: ResolvedImage): Move[] {
  const [anyArchitecture] = Object.keys(image.architectures ?? {});
  return members.flatMap((machine) => {
    const variant = variantOf(machine, { image, approvedImage });
    const { digests = [] } = targetFor(image, machine.node.architecture ?? anyArchitecture, false, variant) ?? {};
    const [to] = digests;
    return to ? [{ machine, to, isDue: !hasDigest(machine.bootc?.status?.booted, digests) }] : [];
  });
}

/** `builds` has the manifests that could be read, by digest. */
export function compareWithNodes(
  moves: readonly Move[],
  builds: ReadonlyMap<string, Build>,
): Omit<ImageDetails, 'digest' | 'problem'> {
  const targets = moves.flatMap(({ to }) => builds.get(to) ?? []);
  const pulls = new Map<string, Pull>();
  const downgrades: Downgrade[] = [];
  for (const { machine, to, isDue } of moves) {
    const target = builds.get(to);
    if (!target || !isDue) continue;
    const reported = machine.bootc?.status?.booted;
    const booted = reported && builds.get(reported.imageDigest);
    const key = `${to} ${booted && reported.imageDigest}`;
    const pull = pulls.get(key) ?? {
      from: booted && bootedImage(machine.bootc),
      bytes: bytesToPull(target, booted),
      isUpperBound: !booted,
      nodeCount: 0,
      nodes: [],
    };
    pull.nodeCount = pull.nodes.push(machine.name);
    pulls.set(key, pull);
    const running = booted ?? { version: reported?.version, createdAt: reported?.timestamp };
    const by = olderBy(target, running);
    if (by) downgrades.push({ node: machine.name, by, target, running });
  }
  const warnings: ImageDetails['warnings'] = [];
  if (targets.some(({ isBootc }) => !isBootc)) {
    const message = 'This is not a bootc image: it has neither the label containers.bootc nor ostree.bootable.';
    warnings.push({ reason: 'NotBootc', message });
  }
  for (const by of ['version', 'time']) {
    const message = describeDowngrades(downgrades.filter((each) => each.by === by));
    if (message) warnings.push({ reason: 'Downgrade', message });
  }
  return {
    versions: distinct(targets.map(({ version }) => version)),
    kernels: distinct(targets.map(({ kernel }) => kernel)),
    pulls: [...pulls.values()].sort((a, b) => b.bytes - a.bytes),
    warnings,
  };
}

interface Downgrade {
  node: string;
  by: 'version' | 'time';
  target: Age;
  running: Age;
}

function describeDowngrades(downgrades: readonly Downgrade[]): string | undefined {
  const by = downgrades[0]?.by;
  if (!by) return undefined;
  const list = (side: 'target' | 'running'): string =>
    listSome(distinct(downgrades.map((each) => each[side][by === 'version' ? 'version' : 'createdAt'])));
  const nodes = listSome(downgrades.map(({ node }) => node));
  return by === 'version'
    ? `This is a downgrade: version ${list('target')} is older than ${list('running')} on ${nodes}.`
    : `This may be a downgrade: it was built at ${list('target')}, and the image on ${nodes} at ${list('running')}.`;
}

function distinct(texts: readonly (string | undefined)[]): string[] {
  return [...new Set(texts)].flatMap((text) => (text ? clip(text, MAX_LABEL_LENGTH) : []));
}
