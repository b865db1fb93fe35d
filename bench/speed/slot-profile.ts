/** Divides a rollout's time among what its slots were doing. */
import { sum } from './figures.js';

/** Each ends with an event: a pod is gone, the node may reboot, it reports the new boot, it is uncordoned. */
export type Step = 'drain' | 'permit' | 'reboot' | 'verify';

/** Seconds of the rollout, for the mean slot. They add up to the rollout's time. */
export type SlotProfile = Record<Step | 'empty at the start' | 'empty between nodes' | 'empty at the end', number>;

export class SlotProfiler {
  readonly cordonsMs: number[] = [];
  readonly uncordonsMs: number[] = [];
  private readonly stepMs = { drain: 0, permit: 0, reboot: 0, verify: 0 };
  /** For each cordoned node. */
  private readonly lastEventMs = new Map<string, number>();

  cordoned(node: string, atMs: number): void {
    this.cordonsMs.push(atMs);
    this.lastEventMs.set(node, atMs);
  }

  /** The time since the node's last event counts for this step. */
  reached(node: string, step: Step, atMs: number): void {
    const sinceMs = this.lastEventMs.get(node);
    if (sinceMs === undefined) return;
    this.stepMs[step] += atMs - sinceMs;
    this.lastEventMs.set(node, atMs);
  }

  uncordoned(node: string, atMs: number): void {
    this.reached(node, 'verify', atMs);
    this.uncordonsMs.push(atMs);
    this.lastEventMs.delete(node);
  }

  /** Each cordon is taken to fill the slot that has been empty longest. */
  profile(slots: number, startMs: number, endMs: number): SlotProfile {
    const { cordonsMs, uncordonsMs } = this;
    const totalMs: SlotProfile = {
      'empty at the start': sum(cordonsMs.slice(0, slots).map((atMs) => atMs - startMs)),
      ...this.stepMs,
      'empty between nodes': sum(cordonsMs.slice(slots).map((atMs, index) => atMs - Number(uncordonsMs[index]))),
      'empty at the end': sum(uncordonsMs.slice(-slots).map((atMs) => endMs - atMs)),
    };
    return Object.fromEntries(Object.entries(totalMs).map(([part, ms]) => [part, ms / slots / 1000])) as SlotProfile;
  }
}
