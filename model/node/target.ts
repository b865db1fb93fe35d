import { degradation, digestIn, hasDigest, reportIsCurrent, type BootcNode } from '../api/bootc-node.js';
import { VARIANT_LABEL } from '../api/names.js';
import { digestsOf, referenceTo, type ResolvedImage } from '../image/image.js';
import { DEFAULT_VARIANT, manifestsFor, normalizeVariant, variantsFor } from '../image/variant.js';
import type { NodeView } from '../kube/cluster.js';
import type { Target } from './orders.js';

/** Which of an image's manifests a host is given. */

/** bootc reports no variant. So it comes from the Node's label, or else from an index that lists what the host runs. */
export function variantOf(
  { node, bootc }: { node: NodeView; bootc?: BootcNode },
  { image, approvedImage }: { image?: ResolvedImage; approvedImage?: ResolvedImage },
): string | undefined {
  const label = node.labels[VARIANT_LABEL];
  if (label !== undefined) return normalizeVariant(node.architecture, label);
  const booted = bootc?.status?.booted?.imageDigest;
  const listedIn = (index?: ResolvedImage): string | undefined =>
    index?.manifests?.find(({ digest }) => digest === booted)?.variant;
  return listedIn(image) ?? listedIn(approvedImage);
}

/** Undefined when the image is not built for this host, or has several variants and the host's is unknown. */
export function targetFor(
  image: ResolvedImage,
  architecture: string | undefined,
  signed: boolean,
  hostVariant?: string,
): Target | undefined {
  const index = referenceTo(image);
  if (!image.architectures || architecture === undefined) return { image: index, digests: digestsOf(image) };
  // Whoever names a single manifest has chosen its variant.
  if (image.architectures[architecture] === image.digest) return { image: index, digests: [image.digest] };

  const manifests = manifestsFor(image, architecture);
  const variant = hostVariant ?? manifests[0]?.variant;
  const digests = manifests.filter((manifest) => manifest.variant === variant).map(({ digest }) => digest);
  if (digests.length === 0 || (hostVariant === undefined && digests.length < manifests.length)) return undefined;
  const own = `${image.repository}@${digests[0]}`;
  // Given the index, bootc takes the default variant, whatever the CPU can run.
  if (variant !== DEFAULT_VARIANT) return { image: own, digests };
  digests.push(image.digest);
  // A signature may be on the index alone.
  return signed ? { image: index, digests } : { image: own, digests, index };
}

/** Why `targetFor` gave nothing. */
export function whyNoTarget(image: ResolvedImage, architecture = '', hostVariant = 'unknown'): string {
  const variants = variantsFor(image, architecture).join(', ');
  if (!variants) return `The image is not built for ${architecture}.`;
  return (
    `The host's variant of ${architecture} is ${hostVariant}, and the image has: ${variants}. ` +
    `Label the Node ${VARIANT_LABEL}=VARIANT with one that its CPU can run.`
  );
}

/** What to write as `desiredImage`, given what the host has reported so far. */
export function desiredImageFor({ image, digests, index }: Target, bootcNode: BootcNode | undefined): string {
  if (index !== undefined && bootcNode?.spec.desiredImage === index) return index;
  const booted = bootcNode?.status?.booted;
  // It runs the same build under another digest, such as with zstd layers, and a pull would gain it nothing.
  if (booted && digests.includes(booted.imageDigest) && !hasDigest(booted, [digestIn(image) ?? image])) {
    return image.replace(/@.*/, `@${booted.imageDigest}`);
  }
  return index !== undefined && bootcNode && refusesUnsigned(bootcNode, image) ? index : image;
}

/**
 * A host's own policy may demand a signature that only the index has, and only a pull shows that. Other hosts do not
 * get the index: a mirror may hold only their platform, and bootc-operator's daemon, which reports no boot ID, would
 * stage an index again for ever.
 */
function refusesUnsigned(bootcNode: BootcNode, image: string): boolean {
  const { spec, status } = bootcNode;
  if (spec.desiredImage !== image || !reportIsCurrent(bootcNode) || status?.bootId === undefined) return false;
  return /signature/i.test(degradation(bootcNode) ?? '');
}
