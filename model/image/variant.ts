/** An index may hold several builds for one architecture, such as amd64 and amd64/v2. A CPU may run only some. */
import type { Manifest, ResolvedImage } from './image.js';

/** Our name for a manifest that names no variant. */
export const DEFAULT_VARIANT = 'default';

/** The variants that container runtimes take to be the same as none. */
const BASELINES: Record<string, string> = { amd64: 'v1', arm64: 'v8', arm: 'v7' };

export function normalizeVariant(architecture: string | undefined, variant: string | undefined): string {
  return !variant || variant === BASELINES[architecture ?? ''] ? DEFAULT_VARIANT : variant;
}

export function manifestsFor(image: ResolvedImage, architecture: string): Manifest[] {
  const listed = image.manifests?.filter((manifest) => manifest.architecture === architecture) ?? [];
  const digest = image.architectures?.[architecture];
  return listed.length > 0 || digest === undefined ? listed : [{ architecture, variant: DEFAULT_VARIANT, digest }];
}

export function variantsFor(image: ResolvedImage, architecture: string): string[] {
  return [...new Set(manifestsFor(image, architecture).map(({ variant }) => variant))];
}
