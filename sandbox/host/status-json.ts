import { createHash } from 'node:crypto';
import { traitsOf } from './images.js';
import type { BootEntry, SimulatedMachine } from './machine.js';

const hash = (text: string): string => createHash('sha256').update(text).digest('hex');

export const verityOf = ({ digest }: BootEntry): string => hash(digest);

/** What `bootc status --format=json` prints, with only the fields that this release has. */
export function statusJson(machine: SimulatedMachine): string {
  const { booted, staged, rollback } = machine;
  const rollbackQueued = machine.rollbackQueued !== invertsBootOrder(machine);
  const followed = staged ?? booted;
  return JSON.stringify({
    apiVersion: 'org.containers.bootc/v1',
    kind: 'BootcHost',
    metadata: { name: 'host' },
    spec: {
      image: followed.incompatible ? null : reference(followed),
      bootOrder: rollbackQueued ? 'rollback' : 'default',
    },
    status: {
      staged: staged ? entry(machine, staged) : null,
      booted: entry(machine, booted),
      rollback: rollback ? entry(machine, rollback) : null,
      rollbackQueued,
      type: machine.isComposefs ? null : 'bootcHost',
      ...(machine.since('1.14.0') && { usrOverlay: null }),
      ...(machine.since('1.16.7') && { readOnly: false }),
    },
  });
}

/** On composefs, bootc negates its test of a UKI's entry, and reads GRUB's BLS entries from the wrong end. */
function invertsBootOrder(machine: SimulatedMachine): boolean {
  const { bootloader, bootType } = machine.settings;
  if (!machine.isComposefs) return false;
  if (bootloader === 'grub') return bootType === 'Bls' && machine.rollback !== undefined;
  return bootType === 'Uki' && !machine.since('1.17.0');
}

function reference({ reference: image, enforcesSignature, ostreeRemote }: BootEntry): object {
  const signature = ostreeRemote ? { ostreeRemote } : enforcesSignature ? 'containerPolicy' : undefined;
  return { image, transport: 'registry', signature };
}

function entry(machine: SimulatedMachine, deployment: BootEntry): object {
  const { digest, incompatible = false, locked = false } = deployment;
  const { isComposefs, settings } = machine;
  const image = {
    image: reference(deployment),
    // An early composefs backend reports the digest of the image's config.
    imageDigest: machine.since('0', '1.16.4') ? digest : `sha256:${hash(`config of ${digest}`)}`,
    ...(machine.since('1.1.7') && { architecture: settings.architecture }),
    version: traitsOf(settings.images, digest).version ?? null,
    timestamp: '2026-01-01T00:00:00.123456789Z',
  };
  const { bootType, bootloader } = settings;
  const composefs = isComposefs ? { verity: verityOf(deployment), bootType, bootloader } : null;
  return {
    image: incompatible ? null : image,
    cachedUpdate: null,
    incompatible,
    pinned: false,
    ...(machine.since('1.7.0') && { softRebootCapable: machine.canSoftRebootInto(deployment) }),
    ...(machine.since('1.12.0') && { downloadOnly: locked }),
    store: isComposefs ? null : 'ostreeContainer',
    ostree: isComposefs ? null : { stateroot: 'default', checksum: hash(digest), deploySerial: 0 },
    ...(machine.since('1.9.0') && { composefs }),
  };
}
