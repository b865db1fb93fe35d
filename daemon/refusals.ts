import type { HostStatus } from './bootc-status.js';
import type { Target } from './target.js';
import { isAtLeast } from './version.js';

/** Earlier, a rollback leaves the staged entry, and can break every later bootc command (bootc issue 2208). */
const COMPOSEFS_SINCE = '1.16.0';
/** `rollbackQueued` is inverted up to 1.16.9 (bootc issue 2405). Which of the next patches has the fix is not known. */
const UKI_SINCE = '1.17.0';

/** Why the daemon must change nothing at all on this host, if that is so. */
export function refusalOf({ booted, composefs }: HostStatus, version: string): string | undefined {
  const refuse = (why: string, remedy: string): string => `The daemon leaves this host alone: ${why}. ${remedy}`;
  const upgradeTo = (wanted: string): string => `Update it by hand to an image with bootc ${wanted} or later.`;
  if (booted.ostreeRemote !== undefined) {
    return refuse(
      `its image is verified by the ostree remote ${booted.ostreeRemote}, and \`bootc switch\` would drop that check`,
      'Require signatures in /etc/containers/policy.json, run `bootc switch --enforce-container-sigpolicy IMAGE` ' +
        'on the host, then drain and reboot it.',
    );
  }
  if (!composefs) return undefined;
  // With GRUB, bootc reads BLS entries from the wrong end and cannot drop a staged UKI. It also takes the order of
  // grub-cc's entries from their file names, where the OS version counts for more than a rollback.
  if (composefs.bootloader !== 'systemd') {
    return refuse(
      `on composefs with the boot loader ${composefs.bootloader}, bootc cannot be trusted to take an update back`,
      'Install it with systemd-boot or the ostree backend, or take it out of the pool.',
    );
  }
  if (composefs.bootType !== 'bls' && !isAtLeast(version, UKI_SINCE)) {
    return refuse(`on composefs with a UKI, bootc ${version} may misreport the boot order`, upgradeTo(UKI_SINCE));
  }
  if (!isAtLeast(version, COMPOSEFS_SINCE)) {
    return refuse(`on composefs, bootc ${version} cannot remove a staged image`, upgradeTo(COMPOSEFS_SINCE));
  }
  return undefined;
}

/** Why a host that the daemon does drive cannot stage this target, if that is so. */
export function stagingRefusalOf({ booted, readOnly, backend }: HostStatus, target: Target): string | undefined {
  if (booted.incompatible) {
    return (
      'The booted deployment is incompatible with bootc: it has local rpm-ostree changes, which an update would ' +
      'drop. Build them into the image, then run `rpm-ostree reset` on the host and reboot it.'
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
