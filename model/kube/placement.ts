import type { V1NodeSelectorRequirement, V1NodeSelectorTerm } from '@kubernetes/client-node/dist/gen/models/all.js';
import type { NodeView, PodView } from './cluster.js';
import type { Taint, Toleration } from './objects.js';
import { HOSTNAME_LABEL } from '../api/names.js';
import { matches } from './selector.js';

/** A rough copy of the scheduler's rules: enough to prefer one node to another, or to warn. */

export const CORDON_TAINT = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };
/** Kubernetes removes these once the node is uncordoned and Ready. */
const TRANSIENT_TAINTS = [CORDON_TAINT.key, 'node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable'];

export function tolerates(tolerations: readonly Toleration[], taint: Taint): boolean {
  return tolerations.some(({ key, operator, value = '', effect }) => {
    if (effect && effect !== taint.effect) return false;
    return operator === 'Exists' ? !key || key === taint.key : key === taint.key && value === (taint.value ?? '');
  });
}

function holds({ key, operator, values = [] }: V1NodeSelectorRequirement, facts: Record<string, string>): boolean {
  if (operator === 'Gt') return Number(facts[key]) > Number(values[0]);
  if (operator === 'Lt') return Number(facts[key]) < Number(values[0]);
  return matches({ matchExpressions: [{ key, values, operator }] }, facts);
}

export function satisfies(node: NodeView, terms: readonly V1NodeSelectorTerm[] | undefined): boolean {
  return (
    terms?.some(
      ({ matchExpressions = [], matchFields = [] }) =>
        matchExpressions.every((requirement) => holds(requirement, node.labels)) &&
        matchFields.every((requirement) => holds(requirement, { 'metadata.name': node.name })),
    ) ?? true
  );
}

/** Whether a replacement for the pod could go to this other node, room allowing. */
export function couldMoveTo(pod: PodView, node: NodeView): boolean {
  if (node.name === pod.node || !node.ready || node.cordoned) return false;
  if (!matches({ matchLabels: pod.nodeSelector }, node.labels) || !satisfies(node, pod.nodeAffinity)) return false;
  return node.taints.every((taint) => taint.effect === 'PreferNoSchedule' || tolerates(pod.tolerations, taint));
}

/** The node as it will be once it is back in service. */
export function withoutCordon(node: NodeView): NodeView {
  return {
    ...node,
    ready: true,
    cordoned: false,
    taints: node.taints.filter(({ key }) => !TRANSIENT_TAINTS.includes(key)),
  };
}

/** Whether a node that an autoscaler added, like this one but for its name, could run the pod. */
export function couldRunOnNewNode(pod: PodView, like: NodeView): boolean {
  return couldMoveTo(pod, { ...withoutCordon(like), name: '', labels: { ...like.labels, [HOSTNAME_LABEL]: '' } });
}

export function hasRoomFor({ requests }: PodView, node: NodeView, running: readonly PodView[]): boolean {
  let { cpu, memory } = requests;
  if (cpu === 0 && memory === 0) return true;
  for (const pod of running) {
    if (pod.finished) continue;
    cpu += pod.requests.cpu;
    memory += pod.requests.memory;
  }
  return cpu <= node.allocatable.cpu && memory <= node.allocatable.memory;
}
