import { hasDigest, type BootcNodeSpec } from '../model/api/bootc-node.js';
import { parseReference, type ImageReference } from '../model/image/reference.js';
import { messageOf } from '../model/text/text.js';
import type { Deployment, HostStatus } from './bootc-status.js';

export interface TargetImage extends Pick<ImageReference, 'registry' | 'path' | 'repository'> {
  digest: string;
  /** `repository@digest`, the one spelling that every bootc accepts. */
  image: string;
  requireSignature?: boolean;
}

/** How the host gets to the target: it runs it, has it staged, has to roll back to it, or has to pull it. */
export type Route = 'booted' | 'staged' | 'rollback' | 'pull';

/** The grammar also keeps out what bootc would read as an option, and the `$` and `%` that systemd would expand. */
export function targetOf({ desiredImage, requireSignature }: BootcNodeSpec): TargetImage {
  try {
    const { registry, path, repository, digest } = parseReference(desiredImage);
    if (!digest) throw new Error('it has no digest');
    return { registry, path, repository, digest, image: `${repository}@${digest}`, requireSignature };
  } catch (error) {
    throw new Error(`spec.desiredImage is not a valid repository@digest: ${messageOf(error)}.`, { cause: error });
  }
}

export function isTarget(deployment: Deployment | undefined, target: TargetImage): boolean {
  return hasDigest(deployment, [target.digest]);
}

export function routeTo(target: TargetImage, { backend, booted, staged, rollback }: HostStatus): Route {
  if (isTarget(booted, target)) return 'booted';
  if (isTarget(staged, target) && (staged?.enforcesSignature || !target.requireSignature)) return 'staged';
  // composefs refuses to stage an image that it already has a deployment of.
  if (backend === 'composefs' && isTarget(rollback, target)) return 'rollback';
  return 'pull';
}
