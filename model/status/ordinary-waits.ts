import type { Cause, NodePhase, Reason } from './status.js';

/** What a node waits for in each phase when nothing is wrong. */
export const ORDINARY_WAITS: Record<Exclude<NodePhase, 'Failed'>, Cause> = {
  Staging: { reason: 'Staging', message: 'Pulling the image.' },
  Staged: { reason: 'Slot', message: 'Staged, and waiting for a slot.' },
  Draining: { reason: 'Draining', message: 'Evicting its pods.' },
  Drained: { reason: 'Permit', message: 'Drained, and waiting for permission to reboot.' },
  Rebooting: { reason: 'Rebooting', message: 'Waiting for it to boot.' },
  Verifying: { reason: 'Kubelet', message: 'Waiting for the kubelet to show that it is Ready.' },
  Releasing: { reason: 'Releasing', message: 'Restoring it.' },
};

const ORDINARY_REASONS = new Set(Object.values(ORDINARY_WAITS).map(({ reason }) => reason));

export function isOrdinary(reason: Reason): boolean {
  return ORDINARY_REASONS.has(reason);
}

/** After this long with no report from its daemon, a node makes way for others. */
export const DAEMON_SILENCE_TIMEOUT_MS = 120_000;
