/** What a reference turned out to name. */
export interface ResolvedImage {
  /** Registry and path, with no tag or digest. */
  repository: string;
  /** The index's digest for a multi-arch image, else the manifest's. */
  digest: string;
  /** Manifest digest by Linux architecture. Unset when the registry could not be asked. */
  architectures?: Record<string, string>;
  /** Every manifest of each architecture that has a variant, or more than one manifest. Unset if none has. */
  manifests?: Manifest[];
}

export interface Manifest {
  architecture: string;
  variant: string;
  digest: string;
}

export function referenceTo(image: ResolvedImage): string {
  return `${image.repository}@${image.digest}`;
}

export function digestsOf(image: ResolvedImage): string[] {
  const listed = image.manifests?.map(({ digest }) => digest) ?? [];
  return [...new Set([image.digest, ...Object.values(image.architectures ?? {}), ...listed])];
}
