import { workloadOf, type ClusterView, type NodeView, type PodView } from '../../kube/cluster.js';
import { couldMoveTo, hasRoomFor } from '../../kube/placement.js';

/** Whether an evicted pod's replacement would find another node. One answer serves a workload for a whole plan. */
export class Mobility {
  private readonly answers = new Map<string, boolean>();

  constructor(private readonly cluster: ClusterView) {}

  canMove(pod: PodView): boolean {
    const workload = workloadOf(pod);
    if (workload === undefined) return true;
    const answer = this.answers.get(workload) ?? this.cluster.nodes.some((node) => this.fits(pod, node));
    this.answers.set(workload, answer);
    return answer;
  }

  private fits(pod: PodView, node: NodeView): boolean {
    if (!couldMoveTo(pod, node)) return false;
    const running = this.cluster.podsOn(node.name);
    const hasPeer = (): boolean => running.some((other) => !other.finished && workloadOf(other) === workloadOf(pod));
    return hasRoomFor(pod, node, running) && !(pod.avoidsPeers && hasPeer());
  }
}
