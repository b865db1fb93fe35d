/** The points in a node's update at which faults are aimed. All but `boot` are calls that a worker makes. */
export const MOMENTS = ['stage', 'slot', 'cordon', 'evict', 'check', 'permit', 'revoke', 'boot', 'uncordon'] as const;
export type Moment = (typeof MOMENTS)[number];
export const CALL_MOMENTS = MOMENTS.filter((moment) => moment !== 'boot');

export interface Aim {
  moment: Moment;
  pool: string;
  /** An eviction does not name its node. */
  node?: string;
}

export const poolName = (seed: number): string => `s${seed}`;

/** Nodes and pods are named after their pool. */
export function aimOf(method: string, url: URL, body: string): Aim | undefined {
  const moment = momentOf(method, url, body);
  const [, pool, number] = /\b(s\d+)-(\d+\b)?/.exec(decodeURIComponent(url.href) + body) ?? [];
  return moment && pool ? { moment, pool, node: number && `${pool}-${number}` } : undefined;
}

function momentOf(method: string, { pathname, searchParams }: URL, body: string): Moment | undefined {
  if (method === 'GET') {
    const isLiveRead = pathname.endsWith('/pods') && !searchParams.has('resourceVersion');
    return isLiveRead && searchParams.has('fieldSelector') ? 'check' : undefined;
  }
  if (pathname.endsWith('/eviction')) return 'evict';
  if (pathname.includes('/bootcnodes')) {
    if (body.includes('"desiredImage"')) return 'stage';
    if (body.includes('"Booted"')) return 'permit';
    return body.includes('"Staged"') ? 'revoke' : undefined;
  }
  const manager = searchParams.get('fieldManager');
  if (manager === 'bootc-rollout/cordon') return body.includes('unschedulable') ? 'cordon' : 'uncordon';
  return manager === 'bootc-rollout/slot' && body.includes('"labels"') ? 'slot' : undefined;
}
