import type { HostStatus } from './bootc-status.js';
import type { TargetImage } from './target.js';
import { isAtLeast } from './version.js';

/**
 * Before 1.16.0 a rollback leaves the staged entry (bootc issue 2208), before 1.16.4 the status gives the digest of the
 * image's config and not of its manifest, and before 1.16.8 a `switch` can deadlock after staging (bootc issue 2364).
 */
const COMPOSEFS_SINCE = '1.16.8';

/** Why the daemon must change nothing at all on this host, if that is so. */
export function refusalOf({ composefs }: HostStatus, version: string): string | undefined {
  const refuse = (why: string, remedy: string): string => `The daemon leaves this host alone: ${why}. ${remedy}`;
  const reinstall =
    'Install it with systemd-boot and BLS entries, or with the ostree backend, or take it out of the pool.';
  if (!composefs) return undefined;
  // With GRUB, bootc reads BLS entries from the wrong end and cannot drop a staged UKI. It also takes the order of
  // grub-cc's entries from their file names, where the OS version counts for more than a rollback.
  if (composefs.bootloader !== 'systemd') {
    return refuse(
      `on composefs with the boot loader ${composefs.bootloader}, bootc cannot be trusted to take an update back`,
      reinstall,
    );
  }
  // `rollbackQueued` is inverted up to at least 1.16.9 (bootc issue 2405), and no release is known to have the fix.
  if (composefs.bootType !== 'bls')
    return refuse('on composefs with a UKI, bootc misreports the boot order', reinstall);
  if (!isAtLeast(version, COMPOSEFS_SINCE)) {
    return refuse(
      `on composefs, bootc ${version} cannot be trusted to stage an image or take it back`,
      `Update it by hand to an image with bootc ${COMPOSEFS_SINCE} or later.`,
    );
  }
  return undefined;
}

/** Why a host that the daemon does drive cannot stage this target, if that is so. */
export function stagingRefusalOf({ booted, readOnly, backend }: HostStatus, target: TargetImage): string | undefined {
  if (booted.incompatible) {
    return (
      'The booted deployment is incompatible with bootc: it has local rpm-ostree changes, which an update would ' +
      'drop. Build them into the image, then run `rpm-ostree reset` on the host and reboot it.'
    );
  }
  if (booted.ostreeRemote !== undefined) {
    return (
      `The booted image is verified by the ostree remote ${booted.ostreeRemote}, and \`bootc switch\` would drop that ` +
      'check. Require signatures in /etc/containers/policy.json, run `bootc switch --enforce-container-sigpolicy ' +
      'IMAGE` on the host, then drain and reboot it.'
    );
  }
  if (readOnly) return "The host's system root is read-only, so bootc cannot stage an image.";
  if (target.requireSignature && backend === 'composefs') {
    return (
      'requireSignature cannot be honoured on composefs, where bootc neither enforces nor records it. Turn it off ' +
      "and require signatures in the host's /etc/containers/policy.json, which applies to every pull."
    );
  }
  return undefined;
}
