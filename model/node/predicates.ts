import { daemonIs, degradation, digestIn, hasDigest, reportIsCurrent } from '../api/bootc-node.js';
import type { BootcNode, ImageStatus } from '../api/bootc-node.js';
import type { ClusterView, NodeView, PodView } from '../kube/cluster.js';
import {
  CONTROL_PLANE_LABELS,
  OPERATOR_SLOT_ANNOTATION,
  OPERATOR_STARTUP_TAINT,
  STARTUP_TAINTS,
} from '../api/names.js';
import type { Target } from './orders.js';
import { desiredImageFor } from './target.js';
import type { RolloutSpec } from '../api/pool.js';

/** Questions about one node that the planner and the activities must answer alike. */

/** A BootcNode outlives its Node for a moment, and must not speak for a replacement with the same name. */
export function describesNode(bootcNode: BootcNode, uid: string): boolean {
  const owner = bootcNode.metadata.ownerReferences?.find(({ kind }) => kind === 'Node');
  return owner === undefined || owner.uid === uid;
}

export function targetAt(image: string): Target {
  return { image, digests: [digestIn(image) ?? image] };
}

/** What the host runs, as `repository@digest`. */
export function bootedImage(bootcNode: BootcNode | undefined): string | undefined {
  return imageOf(bootcNode?.status?.booted);
}

export function imageOf(entry: ImageStatus | undefined): string | undefined {
  if (!entry?.image || !entry.imageDigest) return undefined;
  const repository = entry.image.replace(/@.*/, '').replace(/:[^:/]*$/, '');
  return `${repository}@${digestIn(entry.image) ?? entry.imageDigest}`;
}

export function runsTarget(bootcNode: BootcNode | undefined, { digests, rebootId }: Target): boolean {
  const status = bootcNode?.status;
  return hasDigest(status?.booted, digests) && (rebootId === undefined || status?.rebootId === rebootId);
}

export function wantsTarget(bootcNode: BootcNode, target: Target): boolean {
  const { spec } = bootcNode;
  return spec.desiredImage === desiredImageFor(target, bootcNode) && spec.rebootId === target.rebootId;
}

/** Whether its spec asks for nothing that the host lacks. */
export function isAtRest({ spec, status }: BootcNode): boolean {
  const rebooted = spec.rebootId === undefined || spec.rebootId === status?.rebootId;
  return rebooted && hasDigest(status?.booted, [digestIn(spec.desiredImage) ?? '']);
}

/** By a report about the current spec: a `Staged` left from the previous image does not count. */
export function hasStaged(bootcNode: BootcNode | undefined, target: Target): boolean {
  if (!bootcNode || !wantsTarget(bootcNode, target) || !reportIsCurrent(bootcNode)) return false;
  if (degradation(bootcNode) !== undefined || !daemonIs('Staged', bootcNode)) return false;
  const onlyReboots = target.rebootId !== undefined && hasDigest(bootcNode.status?.booted, target.digests);
  return onlyReboots || hasDigest(bootcNode.status?.staged, target.digests);
}

export function holdsOperatorSlot(bootcNode: BootcNode | undefined): boolean {
  return bootcNode?.metadata.annotations?.[OPERATOR_SLOT_ANNOTATION] !== undefined;
}

/** Whether a rollout, ours or bootc-operator's, has cordoned this node or may reboot it. */
export function isTakenOut({ ours }: NodeView, bootcNode: BootcNode | undefined): boolean {
  // bootc-operator leaves `Booted` standing after a reboot, where it permits nothing.
  const permitted = bootcNode?.spec.desiredImageState === 'Booted' && !isAtRest(bootcNode);
  return ours.cordon || permitted || holdsOperatorSlot(bootcNode);
}

/** That, or it has a mark from before its cordon. */
export function hasLeftovers(node: NodeView, bootcNode: BootcNode | undefined): boolean {
  return node.ours.slot || node.ours.checks || isTakenOut(node, bootcNode);
}

/** Whether its daemon has the image staged, and no permission to boot it. */
export function awaitsPermission(bootcNode: BootcNode | undefined): boolean {
  return bootcNode?.spec.desiredImageState === 'Staged' && daemonIs('Staged', bootcNode);
}

export function isControlPlane(node: NodeView): boolean {
  return CONTROL_PLANE_LABELS.some((label) => label in node.labels);
}

/** The mirrors of its static pods, such as etcd's. One that was made to run once is no concern. */
export function staticPodsAmong(pods: readonly PodView[]): PodView[] {
  return pods.filter((pod) => pod.mirror && !pod.runsOnce);
}

/** A Node and its pods stay Ready for most of a minute after their host has gone down, so the daemon's word counts too. */
export function whyUnhealthyForQuorum(
  cluster: ClusterView,
  { name, ready, bootId }: NodeView,
): 'NotReady' | 'Rebooting' | 'StaticPods' | undefined {
  if (!ready) return 'NotReady';
  const bootc = cluster.bootcNodes.get(name);
  if (bootc && daemonIs('Rebooting', bootc) && (bootc.status?.bootId ?? bootId) === bootId) return 'Rebooting';
  return staticPodsAmong(cluster.podsOn(name)).every((pod) => pod.ready) ? undefined : 'StaticPods';
}

export function hasStartupTaint(node: NodeView, keys = STARTUP_TAINTS): boolean {
  return node.taints.some(({ key }) => keys.includes(key));
}

/** Whether the node has bootc-operator's startup taint although it is healthy. The caller checks which image it runs. */
export function isHealthyButTainted(node: NodeView, bootcNode: BootcNode): boolean {
  if (!hasStartupTaint(node, [OPERATOR_STARTUP_TAINT]) || !describesNode(bootcNode, node.uid)) return false;
  return node.ready && degradation(bootcNode) === undefined && isAtRest(bootcNode) && !hasLeftovers(node, bootcNode);
}

type Prefixed = Pick<RolloutSpec, 'annotationPrefix'>;

export function isRebootPaused(node: NodeView, { annotationPrefix }: Prefixed): boolean {
  return node.annotations[`${annotationPrefix}reboot-paused`] === 'true';
}

export function asksForReboot(
  node: NodeView,
  bootcNode: BootcNode | undefined,
  { annotationPrefix }: Prefixed,
): boolean {
  return node.annotations[`${annotationPrefix}reboot-needed`] === 'true' || bootcNode?.status?.rebootRequired === true;
}
