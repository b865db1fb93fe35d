import { hasDigest, type BootcNodeSpec } from '../model/bootc-node.js';
import { clip } from '../model/text.js';
import type { Deployment, HostStatus } from './bootc-status.js';

/** No leading dash, `$` or `%`: bootc would read an option, and systemd would expand the others. */
const PINNED_REFERENCE = /^([a-z0-9[][\w.:/[\]-]*?)(?::\w[\w.-]*)?@([a-z0-9]+:[0-9a-f]{32,})$/i;

export interface Target {
  repository: string;
  digest: string;
  /** `repository@digest`, the one spelling that every bootc accepts. */
  image: string;
  requireSignature?: boolean;
}

/** How the host gets to the target: it runs it, has it staged, has to roll back to it, or has to pull it. */
export type Route = 'booted' | 'staged' | 'rollback' | 'pull';

export function targetOf({ desiredImage, requireSignature }: BootcNodeSpec): Target {
  const [, repository, digest] = PINNED_REFERENCE.exec(desiredImage) ?? [];
  if (!repository || !digest) {
    throw new Error(`spec.desiredImage must be repository@digest, not ${JSON.stringify(clip(desiredImage, 200))}.`);
  }
  return { repository, digest, image: `${repository}@${digest}`, requireSignature };
}

export function isTarget(deployment: Deployment | undefined, target: Target): boolean {
  return hasDigest(deployment, [target.digest]);
}

export function routeTo(target: Target, { backend, booted, staged, rollback }: HostStatus): Route {
  if (isTarget(booted, target)) return 'booted';
  if (isTarget(staged, target) && (staged?.enforcesSignature || !target.requireSignature)) return 'staged';
  // composefs refuses to stage an image that it already has a deployment of.
  if (backend === 'composefs' && isTarget(rollback, target)) return 'rollback';
  return 'pull';
}
