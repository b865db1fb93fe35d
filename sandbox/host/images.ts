export interface CatalogImage {
  /** Makes it an index: the manifest digest for each architecture. These share the index's other traits. */
  architectures?: Record<string, string>;
  unpullable?: boolean;
  /** The host's policy demands a signature, and this digest has none. */
  unsigned?: boolean;
  /** It has the same kernel as whatever the host runs. */
  softRebootCapable?: boolean;
  version?: string;
  /** The `user:password` that its registry asks for. */
  credentials?: string;
}

/** What is special about an image, by digest. Any other digest is a plain image that pulls. */
export type ImageCatalog = Record<string, CatalogImage>;

export function traitsOf(catalog: ImageCatalog, digest: string): CatalogImage {
  const index = Object.values(catalog).find((image) => Object.values(image.architectures ?? {}).includes(digest));
  return { ...index, architectures: undefined, ...catalog[digest] };
}
