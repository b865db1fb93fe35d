import type { HostApi } from './host.js';

/**
 * bootc writes /run/reboot-required whenever it stages or rolls back, even when the image is locked. That is no
 * request of the host's, and kured would reboot for it over and over, so we take away the one that we cause.
 */
const REQUEST = '/run/reboot-required';
const CLAIM = '/run/bootc-rollout/reboot-required-is-ours';

const exists = async (host: HostApi, path: string): Promise<boolean> => (await host.readFile(path)) !== undefined;

export async function hostAsksForReboot(host: HostApi): Promise<boolean> {
  return (await exists(host, REQUEST)) && !(await exists(host, CLAIM));
}

/** Call before a change to the deployments. */
export async function claimRebootRequest(host: HostApi): Promise<void> {
  if (!(await exists(host, REQUEST))) await host.writeFile(CLAIM, '');
}

/** Call once the change is over. */
export async function dropOwnRebootRequest(host: HostApi): Promise<void> {
  if (!(await exists(host, CLAIM))) return;
  await host.removeFile(REQUEST);
  await host.removeFile(CLAIM);
}
