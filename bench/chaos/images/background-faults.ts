import { setTimeout as sleep } from 'node:timers/promises';
import { paths } from '../../../adapters/kube/paths.js';
import type { RawNode } from '../../../adapters/kube/views.js';
import type { NodeFacts, PodFacts } from '../../../sandbox/referee/facts.js';
import { FEWEST_NODES } from './imitations.js';
import type { ImagePool } from './pool.js';

const TICK_MS = 250;
const UNNEEDED_MS = 2_000;
const SCALE_DOWN_DISABLED = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';

/** Faults that have no fault point: the image's flaw shows on updated nodes, and an autoscaler removes empty ones. */
export class BackgroundFaults {
  /** From the recording, which spares the API server another watch for each pool. */
  private readonly nodes = new Map<string, NodeFacts>();
  private readonly pods = new Map<string, PodFacts>();
  private changesRead = 0;
  private readonly emptySinceMs = new Map<string, number>();
  private readonly broken = new Set<string>();

  constructor(private readonly pool: ImagePool) {}

  async run(done: AbortSignal): Promise<void> {
    while (!done.aborted) {
      this.catchUp();
      for (const node of [...this.nodes.values()]) {
        if (this.pool.members.has(node.name)) await this.showFlaw(node);
        if (this.pool.scenario.hasAutoscaler && this.pool.members.has(node.name)) await this.scaleDown(node);
      }
      await sleep(TICK_MS);
    }
  }

  private catchUp(): void {
    const { names, env } = this.pool;
    const { changes } = env.services.recording;
    for (const change of changes.slice(this.changesRead)) {
      if (change.kind === 'node' && names.includes(change.facts.name)) {
        if (change.gone) this.nodes.delete(change.facts.name);
        else this.nodes.set(change.facts.name, change.facts);
      } else if (change.kind === 'pod' && names.includes(change.facts.node ?? '')) {
        if (change.gone) this.pods.delete(change.facts.uid);
        else this.pods.set(change.facts.uid, change.facts);
        this.countPod(change.facts);
      }
    }
    this.changesRead = changes.length;
  }

  private countPod({ name, node = '', crashing, ready, terminating }: PodFacts): void {
    const { pool } = this;
    const { flaw } = pool.scenario;
    if (!pool.runsTarget(node)) return;
    if (name.includes('-broken-')) {
      if (crashing) pool.markCovered('app that fails everywhere');
    } else if (flaw === 'pods crash' || flaw === 'DaemonSet crashes') {
      if (crashing) pool.markCovered(flaw);
    } else if (flaw === 'pods stay unready' && !ready && !terminating) pool.markCovered(flaw);
  }

  /** A node fails once it is back in service on the bad image. One that only turned NotReady is healthy on another. */
  private async showFlaw({ name, cordoned, ready }: NodeFacts): Promise<void> {
    const { pool, broken } = this;
    const { flaw } = pool.scenario;
    const machine = pool.machine(name);
    if (!machine || (flaw !== 'node dies' && flaw !== 'node turns NotReady')) return;
    if (!pool.runsTarget(name)) return broken.delete(name) ? machine.setReady(true) : undefined;
    if (cordoned || !ready || broken.has(name) || machine.host.machine.power !== 'running') return;
    broken.add(name);
    pool.recordFault(flaw, name);
    if (flaw === 'node turns NotReady') return machine.setReady(false);
    pool.ownReboots.push(name);
    machine.neverReturn();
    machine.reboot();
  }

  /** It takes only updated nodes, since its first victim would otherwise be a node that was empty from the start. */
  private async scaleDown({ name, cordoned, annotations }: NodeFacts): Promise<void> {
    const { pool, emptySinceMs } = this;
    const isEmpty = ![...this.pods.values()].some(({ node, daemonSet }) => node === name && !daemonSet);
    if (!isEmpty || cordoned || !pool.runsTarget(name)) return void emptySinceMs.delete(name);
    if (!emptySinceMs.has(name)) emptySinceMs.set(name, Date.now());
    if (Date.now() - (emptySinceMs.get(name) ?? 0) < UNNEEDED_MS) return;
    if (annotations.includes(SCALE_DOWN_DISABLED)) return pool.markCovered('autoscaler spares a canary');
    const node = await pool.env.find<RawNode>(paths.nodes(name));
    if (!node || node.metadata.annotations?.[SCALE_DOWN_DISABLED] || node.spec?.unschedulable) return;
    if (pool.members.size <= FEWEST_NODES || pool.lost.has(name)) return;
    pool.members.delete(name);
    pool.lost.add(name);
    await pool.patchNode(name, { spec: { taints: [{ key: 'ToBeDeletedByClusterAutoscaler', effect: 'NoSchedule' }] } });
    pool.recordFault('autoscaler removes a node', name);
    await sleep(UNNEEDED_MS);
    await pool.removeNode(name);
  }
}
