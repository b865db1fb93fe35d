import type { V1Lease } from '@kubernetes/client-node';
import { LEASE_HOLDER, MAINTENANCE_NAMESPACE } from '../../model/api/names.js';
import type { LeaseView, NodeView } from '../../model/kube/cluster.js';
import { maintenanceOf } from '../../model/kube/maintenance.js';
import type { Stored } from '../../model/kube/objects.js';
import type { Cause } from '../../model/status/status.js';
import type { KubeClient } from './client.js';
import { ignoreStatus } from './errors.js';
import { paths } from './paths.js';

/** medik8s's protocol: whoever holds a node's Lease is working on the node, and its health checker fences no such node. */

export type RawLease = Stored<V1Lease>;

const NAME_PREFIX = 'node-';
/** Long enough for a reboot during which no worker runs. It also bounds how long a lost Lease keeps a repair away. */
const DURATION_SECONDS = 3_600;
const RENEW_AFTER_MS = 600_000;
/** medik8s takes a Lease that was renewed in the future for void, and our clock may be ahead of its own. */
const CLOCK_MARGIN_MS = 60_000;

const pathOf = (node: string): string => paths.leases(MAINTENANCE_NAMESPACE, NAME_PREFIX + node);

export function viewLease({ metadata, spec }: RawLease): LeaseView & { node: string } {
  const { holderIdentity = '', renewTime = '', leaseDurationSeconds = 0 } = spec;
  const untilMs = holderIdentity ? Date.parse(renewTime) + leaseDurationSeconds * 1000 || 0 : 0;
  const node = metadata.name.startsWith(NAME_PREFIX) ? metadata.name.slice(NAME_PREFIX.length) : '';
  return { node, holder: holderIdentity, untilMs };
}

export function isDueForRenewal({ holder, untilMs }: LeaseView): boolean {
  return holder === LEASE_HOLDER && untilMs - DURATION_SECONDS * 1000 + RENEW_AFTER_MS < Date.now();
}

/**
 * The RBAC of 0.1.0 does not let a worker ask, and its rollouts have to go on. `doctor` warns of that. An API server
 * that has just started may refuse too, so a refusal leaves what was known.
 */
export async function hasLeaseNamespace(kube: KubeClient, wasThere = false): Promise<boolean> {
  const found = kube.find(paths.namespaces(MAINTENANCE_NAMESPACE)).then(Boolean);
  return (await found.catch(ignoreStatus(403))) ?? wasThere;
}

/** Takes or renews the Lease, or says who has it. Fails with 409 if someone else was quicker. */
export async function holdLease(kube: KubeClient, { name, uid }: NodeView): Promise<Cause | undefined> {
  const existing = await kube.find<RawLease>(pathOf(name));
  const lease = existing && viewLease(existing);
  const maintenance = maintenanceOf(lease, Date.now());
  const isOurs = lease?.holder === LEASE_HOLDER;
  if (maintenance || (isOurs && !isDueForRenewal(lease))) return maintenance;
  // A MicroTime needs six digits.
  const now = new Date(Date.now() - CLOCK_MARGIN_MS).toISOString().replace('Z', '000Z');
  const ownerReferences = [{ apiVersion: 'v1', kind: 'Node', name, uid }];
  const body = {
    metadata: { ...existing?.metadata, name: NAME_PREFIX + name, ownerReferences },
    spec: {
      holderIdentity: LEASE_HOLDER,
      leaseDurationSeconds: DURATION_SECONDS,
      acquireTime: isOurs ? existing?.spec.acquireTime : now,
      renewTime: now,
    },
  };
  await (existing ? kube.replace(pathOf(name), body) : kube.create(paths.leases(MAINTENANCE_NAMESPACE), body));
  return undefined;
}

/** Leaves one that another holds. Without the right to read Leases, we have taken none. */
export async function releaseLease(kube: KubeClient, node: string): Promise<void> {
  const lease = await kube.get<RawLease>(pathOf(node)).catch(ignoreStatus(403, 404));
  if (lease?.spec.holderIdentity !== LEASE_HOLDER) return;
  await kube.delete(pathOf(node), { preconditions: { resourceVersion: lease.metadata.resourceVersion } });
}
