/** Recognises the pods that a rollout itself needs. */
import { NEEDS_DNS_LABEL, SKIP_DRAIN_LABELS, WORKER_POD_LABELS } from '../api/names.js';
import type { PodView } from './cluster.js';
import { matches } from './selector.js';

const WORKER_LABEL_PAIRS = Object.entries(WORKER_POD_LABELS);

export function isWorkerPod({ labels }: PodView): boolean {
  return WORKER_LABEL_PAIRS.every(([key, value]) => labels[key] === value);
}

export function isTemporalPod({ labels }: PodView): boolean {
  return [labels['app.kubernetes.io/name'], labels['app.kubernetes.io/part-of'], labels.app].includes('temporal');
}

/** A pod of our chart that goes down with its node. The label counts only if a replacement could start on that node. */
export function skipsDrain({ labels, controller, ignoresCordon }: PodView): boolean {
  return ignoresCordon && controller !== undefined && matches({ matchLabels: SKIP_DRAIN_LABELS }, labels);
}

/** The bundled Temporal has its database in its own pod, and its workers know it by IP address. */
export function needsDns({ labels }: PodView): boolean {
  return labels[NEEDS_DNS_LABEL] !== 'false';
}

export function isDnsPod({ labels }: PodView): boolean {
  return labels['k8s-app'] === 'kube-dns' || labels['k8s-app'] === 'coredns';
}
