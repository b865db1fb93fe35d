import type { BootcNode, BootcNodeSpec } from '../../model/api/bootc-node.js';
import type { NodeView } from '../../model/kube/cluster.js';
import {
  API_VERSION,
  MANAGED_LABEL,
  OPERATOR_CORDON_ANNOTATION,
  OPERATOR_SLOT_ANNOTATION,
  OPERATOR_STARTUP_TAINT,
  POOL_LABEL,
} from '../../model/api/names.js';
import { bootedImage, isHealthyButTainted } from '../../model/node/predicates.js';
import type { KubeClient } from './client.js';
import { liftStartupTaint, readNode, undo, unmarkManaged } from './node-writes.js';
import { paths } from './paths.js';

/** Our writes to a BootcNode. Each fails with 409 unless it is still as the caller saw it. */

/** Null removes a field. */
type SpecPatch = { [Field in keyof BootcNodeSpec]?: BootcNodeSpec[Field] | null };

function patch(
  kube: KubeClient,
  { metadata }: BootcNode,
  change: { metadata?: object; spec?: SpecPatch },
): Promise<BootcNode> {
  const body = { ...change, metadata: { ...change.metadata, resourceVersion: metadata.resourceVersion } };
  return kube.patch(paths.bootcNodes(metadata.name), body);
}

/** The Node owns it, so that it is deleted with the Node and is never mistaken for that of a replacement. */
function ownedBy(node: NodeView, pool: string, existing?: BootcNode): object {
  const others = existing?.metadata.ownerReferences?.filter(({ kind }) => kind !== 'Node') ?? [];
  const owner = { apiVersion: 'v1', kind: 'Node', name: node.name, uid: node.uid };
  return { labels: { [POOL_LABEL]: pool }, ownerReferences: [...others, owner] };
}

/** Creates the BootcNode, or replaces the whole spec of the one there. */
export function writeSpec(
  kube: KubeClient,
  node: NodeView,
  pool: string,
  spec: BootcNodeSpec,
  existing: BootcNode | undefined,
): Promise<BootcNode> {
  const metadata = ownedBy(node, pool, existing);
  if (!existing) {
    const body = { apiVersion: API_VERSION, kind: 'BootcNode', metadata: { ...metadata, name: node.name }, spec };
    return kube.create(paths.bootcNodes(), body);
  }
  const kept = Object.entries(spec).filter(([, value]) => value !== undefined);
  const removed = Object.keys(existing.spec).map((field) => [field, null]);
  return patch(kube, existing, { metadata, spec: Object.fromEntries([...removed, ...kept]) as SpecPatch });
}

export function changeSpec(kube: KubeClient, bootcNode: BootcNode, spec: SpecPatch): Promise<BootcNode> {
  return patch(kube, bootcNode, { spec });
}

export function changePool(kube: KubeClient, bootcNode: BootcNode, pool: string): Promise<BootcNode> {
  return patch(kube, bootcNode, { metadata: { labels: { [POOL_LABEL]: pool } } });
}

export async function revokePermission(kube: KubeClient, bootcNode: BootcNode): Promise<BootcNode> {
  if (bootcNode.spec.desiredImageState === 'Staged') return bootcNode;
  return changeSpec(kube, bootcNode, { desiredImageState: 'Staged' });
}

/** Asks for the image that the host runs, so that the daemon keeps any other staged image from booting. */
export function withdrawImage(kube: KubeClient, bootcNode: BootcNode): Promise<BootcNode> {
  return changeSpec(kube, bootcNode, {
    desiredImage: bootedImage(bootcNode),
    desiredImageState: 'Staged',
    rebootId: null,
  });
}

/** Removes bootc-operator's slot annotations, or an admin's later cordon would be mistaken for the operator's. */
export function forgetOperatorSlot(kube: KubeClient, bootcNode: BootcNode): Promise<BootcNode> {
  const annotations = { [OPERATOR_SLOT_ANNOTATION]: null, [OPERATOR_CORDON_ANNOTATION]: null };
  return patch(kube, bootcNode, { metadata: { annotations } });
}

/** Lifts bootc-operator's startup taint, if a live read still shows the node healthy. */
export async function liftOperatorTaint(kube: KubeClient, bootcNode: BootcNode): Promise<void> {
  const node = await readNode(kube, bootcNode.metadata.name);
  if (node && isHealthyButTainted(node, bootcNode)) await liftStartupTaint(kube, node, [OPERATOR_STARTUP_TAINT]);
}

export function deleteBootcNode(kube: KubeClient, { metadata: { name, uid } }: BootcNode): Promise<void> {
  return kube.delete(paths.bootcNodes(name), { preconditions: { uid } });
}

/** Lets autoscalers remove the node again, and returns it as it is then. */
export async function unmarkCanary(kube: KubeClient, { metadata }: BootcNode): Promise<NodeView | undefined> {
  const node = await readNode(kube, metadata.name);
  return node && undo(kube, node, ['canary']);
}

/** For a node that has left its pool. The marks go first: an interrupted cleanup is found by its BootcNode. */
export async function unmanage(kube: KubeClient, bootcNode: BootcNode): Promise<void> {
  const node = await unmarkCanary(kube, bootcNode);
  if (node && MANAGED_LABEL in node.labels) await unmarkManaged(kube, node);
  await deleteBootcNode(kube, bootcNode);
}
