/** An image reference in the grammar of distribution/reference. */
export interface ImageReference {
  /** Host and optional port. */
  registry: string;
  path: string;
  /** `registry/path`. */
  repository: string;
  tag?: string;
  /** When there is a tag too, the digest decides. */
  digest?: string;
}

export class InvalidReference extends Error {
  override readonly name = 'InvalidReference';
}

export const DOCKER_HUB = 'docker.io';
export const DIGEST_PATTERN = /^(?:sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128})$/;
export const MAX_REFERENCE_LENGTH = 1024;

const MAX_PATH_LENGTH = 255;
const HOST_LABEL = '[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?';
const REGISTRY = new RegExp(String.raw`^(?:${HOST_LABEL}(?:\.${HOST_LABEL})*|\[[0-9a-fA-F:]+\])(?::\d+)?$`);
const PATH_PART = /^[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*$/;
const TAG = /^\w[\w.-]{0,127}$/;

/**
 * Throws `InvalidReference`. Like bootc-operator it refuses a name that normalisation would change, since a host
 * may expand a short name to another registry than we would. Messages quote only text that passed the grammar.
 */
export function parseReference(input: string): ImageReference {
  const text = input.trim().replace(/^docker:\/\//, '');
  const reference = normalizeReference(text);
  const full = formatReference(reference);
  if (full !== text) throw new InvalidReference(`${text} is a short name; write it in full, such as ${full}`);
  return reference;
}

/** Reads a reference as Docker does: `fedora` is `docker.io/library/fedora`. */
export function normalizeReference(text: string): ImageReference {
  check(text !== '', 'must name an image, such as quay.io/acme/os:stable');
  check(text.length <= MAX_REFERENCE_LENGTH, `must have at most ${MAX_REFERENCE_LENGTH} characters`);
  check(!text.includes('://'), 'must start with the registry, with no scheme such as https://');
  check(!/^(sha256:)?[0-9a-f]{64}$/.test(text), 'is only a digest; write REGISTRY/PATH@sha256:DIGEST');

  const [tagged, digest] = cutAt(text, text.indexOf('@'));
  const colon = tagged.lastIndexOf(':');
  const [name, tag] = cutAt(tagged, colon > tagged.lastIndexOf('/') ? colon : -1);
  const { registry, path } = splitName(name);

  check(isRegistryHost(registry), 'the registry must be a host name or address, with an optional port');
  check(path === path.toLowerCase(), 'the path must be in lower case');
  check(
    path.split('/').every((part) => PATH_PART.test(part)),
    'each part of the path must be letters and digits, joined by ".", "_", "__" or dashes',
  );
  check(path.length <= MAX_PATH_LENGTH, `the path must have at most ${MAX_PATH_LENGTH} characters`);
  check(
    tag === undefined || TAG.test(tag),
    'the tag must be 1 to 128 letters, digits, "_", "." or "-", and not start with "." or "-"',
  );
  check(
    digest === undefined || DIGEST_PATTERN.test(digest),
    'the digest after "@" must be sha256: and 64 lower-case hex digits (or sha384 or sha512)',
  );
  return { registry, path, repository: `${registry}/${path}`, ...(tag && { tag }), ...(digest && { digest }) };
}

export function formatReference({ repository, tag, digest }: ImageReference): string {
  return repository + (tag ? `:${tag}` : '') + (digest ? `@${digest}` : '');
}

export function isRegistryHost(text: string): boolean {
  return REGISTRY.test(text);
}

/** What to ask the registry for. */
export function tagOrDigest({ tag, digest }: ImageReference): string {
  return digest ?? tag ?? 'latest';
}

function splitName(name: string): { registry: string; path: string } {
  const [first, rest] = cutAt(name, name.indexOf('/'));
  const hasRegistry = rest !== undefined && (first === 'localhost' || /[.:A-Z]/.test(first));
  const registry = hasRegistry && first !== `index.${DOCKER_HUB}` ? first : DOCKER_HUB;
  const path = hasRegistry ? rest : name;
  return { registry, path: registry === DOCKER_HUB && !path.includes('/') ? `library/${path}` : path };
}

function cutAt(text: string, index: number): [string, string?] {
  return index < 0 ? [text] : [text.slice(0, index), text.slice(index + 1)];
}

function check(holds: boolean, problem: string): void {
  if (!holds) throw new InvalidReference(problem);
}
