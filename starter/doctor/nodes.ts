import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeClient } from '../../adapters/kube/client.js';
import { listMachines } from '../../adapters/kube/machines.js';
import { paths } from '../../adapters/kube/paths.js';
import { viewPod } from '../../adapters/kube/views.js';
import { daemonIs, degradation, reportIsCurrent, type BootcNode } from '../../model/api/bootc-node.js';
import type { Machine } from '../../model/pool/planner/draft.js';
import { listSome, plural } from '../../model/text/text.js';
import { failed, ok, warning, type CheckResult } from './finding.js';
import { podsOf } from './installation.js';

/** A daemon that works answers a new spec within this time. */
const RECHECK_MS = 2_000;

export const namesOf = (machines: readonly Machine[]): string[] => machines.map(({ node }) => node.name);
export const countAndName = (nodes: readonly string[]): string =>
  `${plural(nodes.length, 'node')} (${listSome(nodes)})`;

export async function checkDaemons(kube: KubeClient): Promise<CheckResult[]> {
  const { managed, silent: suspects } = await lookAtDaemons(kube);
  if (managed.length === 0) return [ok('No node is managed yet. Daemons start with the first rollout.')];
  const results: CheckResult[] = [];

  const later = suspects.length > 0 ? await sleep(RECHECK_MS).then(() => lookAtDaemons(kube)) : undefined;
  const silent = suspects.filter((name) => later?.silent.includes(name));
  if (silent.length > 0) {
    const fix = `Look at its pod: kubectl get pods -A -o wide -l ${podsOf('daemon').labelSelector}`;
    results.push({ ...failed(`No daemon is reporting on ${countAndName(silent)}.`, fix), nodes: silent });
  }

  const degraded = namesOf(managed.filter(({ bootc }) => bootc && degradation(bootc) !== undefined));
  if (degraded.length > 0) {
    const fix = `Read it with: kubectl describe bootcnode ${degraded[0]}`;
    results.push({ ...warning(`The daemon reports an error on ${countAndName(degraded)}.`, fix), nodes: degraded });
  }
  return results.length > 0 ? results : [ok(`The daemon has reported on ${plural(managed.length, 'node')}.`)];
}

async function lookAtDaemons(kube: KubeClient): Promise<{ managed: Machine[]; silent: string[] }> {
  const [machines, pods] = await Promise.all([listMachines(kube), kube.list(paths.pods(), podsOf('daemon'), viewPod)]);
  const served = new Set(pods.items.filter(({ ready }) => ready).map(({ node }) => node));
  const isSilent = ({ node, bootc }: Machine): boolean => {
    if (!bootc || daemonIs('Rebooting', bootc)) return false;
    // A daemon at rest writes nothing, so only its pod shows that it has died.
    return isOutdated(bootc, node.bootId) || (pods.items.length > 0 && !served.has(node.name));
  };
  return { managed: machines.filter(({ bootc }) => bootc), silent: namesOf(machines.filter(isSilent)) };
}

function isOutdated(bootc: BootcNode, bootId: string): boolean {
  return !reportIsCurrent(bootc) || (bootc.status?.bootId ?? bootId) !== bootId;
}
