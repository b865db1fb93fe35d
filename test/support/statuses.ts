/** Statuses and summaries as a workflow would answer them, at a fixed time. */
import type { Counts, NodeStatus, Reason, RolloutStatus, RolloutSummary } from '../../model/status/status.js';

export const NOW_MS = Date.parse('2027-01-09T12:00:00Z');
export const VIEW = { columns: 80, color: false, nowMs: NOW_MS };

export const digest = (character: string) => `sha256:${character.repeat(64)}`;
export const image = (character: string) => `quay.io/acme/os@${digest(character)}`;
export const ago = (seconds: number) => new Date(NOW_MS - seconds * 1000).toISOString();

export function wait(reason: Reason, message: string, seconds = 90) {
  return { reason, message, since: ago(seconds) };
}

export function counts(some: Partial<Counts>): Counts {
  const all = { done: 0, pending: 0, staging: 0, staged: 0, active: 0, failed: 0, putOff: 0, skipped: 0, ...some };
  return { total: Object.values(all).reduce((sum, count) => sum + count), ...all };
}

export function node(name: string, phase: NodeStatus['phase'], more: Partial<NodeStatus> = {}): NodeStatus {
  return { name, phase, holdsSlot: false, ...more };
}

export function statusWith(fields: Partial<RolloutStatus>): RolloutStatus {
  return {
    pool: 'workers',
    rolloutId: 'run-1',
    phase: 'Rolling',
    image: { ref: 'quay.io/acme/os:stable', digest: digest('b') },
    startedAt: ago(750),
    waits: [],
    counts: counts({ done: 4, pending: 8 }),
    slots: { used: 0, limit: 2 },
    nodes: [],
    conflicts: [],
    notices: [],
    ...fields,
  };
}

export function summaryWith(fields: Partial<RolloutSummary>): RolloutSummary {
  return {
    pool: 'workers',
    phase: 'Succeeded',
    image: { repository: 'quay.io/acme/os', digest: digest('b') },
    startedAt: ago(750),
    finishedAt: ago(30),
    counts: counts({ done: 12 }),
    changed: [],
    skipped: [],
    leftCordoned: [],
    unreached: [],
    conflicts: [],
    message: '12 of 12 nodes are up to date; 12 rebooted.',
    ...fields,
  };
}
