import type { ImageStatus } from '../model/api/bootc-node.js';
import { kubeTime } from '../model/kube/objects.js';
import { clip } from '../model/text/text.js';
import { asObject, asText, parseObject } from './json.js';

const KNOWN_FORMATS = ['org.containers.bootc/v1', 'org.containers.bootc/v1alpha1'];
/** Up to 1.6.0 this goes to standard output, ahead of the JSON. */
const LOCK_NOTICE = 'Waiting for sysroot lock...';

/** `image` and `imageDigest` are empty when the deployment does not come from an image alone. */
export interface Deployment extends ImageStatus {
  enforcesSignature: boolean;
  /** The ostree remote whose keys verified it. */
  ostreeRemote?: string;
  /** Its ID on composefs. */
  verity?: string;
}

export interface HostStatus {
  backend: 'ostree' | 'composefs';
  /** In lower case, because bootc's spelling has changed between releases. */
  composefs?: { bootloader: string; bootType: string };
  booted: Deployment;
  staged?: Deployment;
  rollback?: Deployment;
  /** The next boot, even after a crash, goes to the rollback entry. */
  rollbackQueued: boolean;
  readOnly: boolean;
}

/** Reads `bootc status --format=json`. Unknown fields are ignored, and an unknown format is refused. */
export function parseHostStatus(text: string): HostStatus {
  if (text.trim() === '') throw new Error('`bootc status` printed nothing.');
  const document = parseObject(text.replace(LOCK_NOTICE, ''));
  if (!document) throw new Error(`\`bootc status\` did not print a JSON object: ${clip(text.trim(), 200)}`);
  const format = asText(document.apiVersion) ?? 'none';
  if (!KNOWN_FORMATS.includes(format)) {
    throw new Error(`\`bootc status\` has apiVersion ${clip(format, 80)}, and this daemon reads ${KNOWN_FORMATS[0]}.`);
  }
  const status = asObject(document.status);
  if (!status) throw malformed('status');
  const booted = parseDeployment(status.booted, 'booted');
  // `status.type` is no help here: it is also null on a healthy composefs host.
  if (!booted) throw new Error('This is not a bootc host: `bootc status` shows no booted deployment.');
  const composefs = asObject(asObject(status.booted)?.composefs);
  const nameIn = (value: unknown): string => asText(value)?.toLowerCase() ?? 'unknown';
  return {
    backend: composefs ? 'composefs' : 'ostree',
    composefs: composefs && { bootloader: nameIn(composefs.bootloader), bootType: nameIn(composefs.bootType) },
    booted,
    staged: parseDeployment(status.staged, 'staged'),
    rollback: parseDeployment(status.rollback, 'rollback'),
    rollbackQueued: status.rollbackQueued === true,
    readOnly: status.readOnly === true,
  };
}

function parseDeployment(value: unknown, name: string): Deployment | undefined {
  if (value === null || value === undefined) return undefined;
  const entry = asObject(value);
  if (!entry) throw malformed(`status.${name}`);
  const flags = {
    incompatible: entry.incompatible === true || undefined,
    softRebootCapable: entry.softRebootCapable === true || undefined,
    downloadOnly: name === 'staged' ? entry.downloadOnly === true : undefined,
  };
  if (entry.image === null || entry.image === undefined) {
    return { image: '', imageDigest: '', enforcesSignature: false, ...flags };
  }
  const details = asObject(entry.image);
  const reference = asObject(details?.image);
  const [image, imageDigest] = [asText(reference?.image), asText(details?.imageDigest)];
  if (!details || !image || !imageDigest) throw malformed(`status.${name}.image`);
  return {
    image,
    imageDigest,
    version: asText(details.version),
    timestamp: kubeTime(Date.parse(asText(details.timestamp) ?? '')),
    architecture: asText(details.architecture),
    enforcesSignature: reference?.signature === 'containerPolicy',
    ostreeRemote: asText(asObject(reference?.signature)?.ostreeRemote),
    verity: asText(asObject(entry.composefs)?.verity),
    ...flags,
  };
}

function malformed(field: string): Error {
  return new Error(`\`bootc status\` printed a ${field} that this daemon cannot read.`);
}
