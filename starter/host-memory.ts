/** What a pool's BootcNodes tell when Temporal has forgotten the pool. */
import { digestIn, hasDigest, type ImageStatus } from '../model/api/bootc-node.js';
import { API_VERSION, HOSTNAME_LABEL, POOL_KIND } from '../model/api/names.js';
import { referenceTo, type ResolvedImage } from '../model/image/image.js';
import { bootedImage } from '../model/node/predicates.js';
import type { Machine } from '../model/pool/planner/draft.js';
import { listSome } from '../model/text/text.js';
import { RolloutError } from './errors.js';

const IMAGES_SHOWN = 6;

interface Host extends Machine {
  booted: ImageStatus;
  rollback?: ImageStatus;
}

/**
 * The newest image: on each architecture, the booted one that is no member's rollback entry. It refuses rather than
 * guess, because after a rollback the bad image is the rollback entry. `to` has the digests of the way back, if named.
 */
export function rejectedByHosts(pool: string, members: readonly Machine[], to?: readonly string[]): ResolvedImage {
  const hosts = members.flatMap((member): Host[] => {
    const { booted, rollback } = member.bootc?.status ?? {};
    return booted ? [{ ...member, booted, rollback }] : [];
  });
  const refuse = (): never => {
    const advice = to
      ? 'Roll out the image that you want with: bootc-rollout start FILE'
      : `Name the image to go back to: bootc-rollout rollback ${pool} --to DIGEST`;
    const problem = `Temporal has forgotten the last image of ${pool}, and its hosts do not tell which one to reject.`;
    throw new RolloutError('NothingToRollBack', `${problem} ${describeImages(hosts)} ${advice}`);
  };

  const newest = new Map<string, Host>();
  for (const architecture of new Set(hosts.map(architectureOf))) {
    const alike = hosts.filter((host) => architectureOf(host) === architecture);
    const away = alike.filter(({ booted }) => !to || !hasDigest(booted, to));
    if (away.length === 0) continue;
    const entries = new Set(alike.map(({ rollback }) => rollback?.imageDigest));
    const found = to && runOneImage(away) ? away : away.filter(({ booted }) => !entries.has(booted.imageDigest));
    const isAnUpdate = found.some(({ rollback }) => rollback) && !found.some(hasGoneBack);
    newest.set(architecture, found[0] && runOneImage(found) && (to || isAnUpdate) ? found[0] : refuse());
  }
  const chosen = [...newest.values()];
  // The rollout may have reached one architecture and not another.
  if (!chosen[0] || new Set(chosen.flatMap(({ booted }) => booted.version ?? [])).size > 1) return refuse();
  const { image, imageDigest } = chosen[0].booted;
  const architectures = Object.fromEntries([...newest].map(([name, { booted }]) => [name, booted.imageDigest]));
  return { repository: repositoryOf(chosen), digest: digestIn(image) ?? imageDigest, architectures };
}

function architectureOf({ node, booted }: Host): string {
  return node.architecture ?? booted.architecture ?? 'unknown';
}

function runOneImage(hosts: readonly Host[]): boolean {
  return new Set(hosts.map(({ booted }) => booted.imageDigest)).size === 1;
}

function hasGoneBack({ booted, rollback }: Host): boolean {
  return Date.parse(rollback?.timestamp ?? '') > Date.parse(booted.timestamp ?? '');
}

function describeImages(hosts: readonly Host[]): string {
  const list = (entries: ImageStatus[]): string => {
    const names = entries.map(({ imageDigest, version }) => (version ? `${imageDigest} (${version})` : imageDigest));
    return listSome([...new Set(names)], IMAGES_SHOWN) || 'none';
  };
  const entries = hosts.flatMap(({ rollback }) => rollback ?? []);
  return `Booted: ${list(hosts.map(({ booted }) => booted))}. Rollback entries: ${list(entries)}.`;
}

export function repositoryOf(members: readonly Machine[]): string {
  const [image = ''] = members.flatMap(({ bootc }) => bootedImage(bootc) ?? []);
  return image.replace(/@.*/, '');
}

/** One node at a time, and no drain that loses a pod or its data. Hooks, checks and windows cannot be recovered. */
export function cautiousManifest(pool: string, members: readonly Machine[], rejected: ResolvedImage): object {
  const values = members.flatMap(({ node }) => node.labels[HOSTNAME_LABEL] ?? []);
  if (values.length < members.length) {
    const problem = `Temporal has no spec of pool ${pool}, and not all its nodes have the label ${HOSTNAME_LABEL}.`;
    throw new RolloutError('NotFound', `${problem} Use: bootc-rollout rollback ${pool} --file FILE`);
  }
  const specs = members.flatMap(({ bootc }) => bootc?.spec ?? []);
  return {
    apiVersion: API_VERSION,
    kind: POOL_KIND,
    metadata: { name: pool },
    spec: {
      nodeSelector: { matchExpressions: [{ key: HOSTNAME_LABEL, operator: 'In', values }] },
      image: { ref: referenceTo(rejected), requireSignature: specs.some((spec) => spec.requireSignature) },
      pullSecretRef: specs.find((spec) => spec.pullSecretRef)?.pullSecretRef,
      rollout: { maxUnavailable: 1, drain: { force: false, deleteEmptyDirData: false } },
    },
  };
}
