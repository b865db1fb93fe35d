/** The points in a node's update at which faults are aimed. All but `boot` are calls that a worker makes. */
export const POINTS = ['stage', 'slot', 'cordon', 'evict', 'check', 'permit', 'revoke', 'boot', 'uncordon'] as const;
export type FaultPoint = (typeof POINTS)[number];
export const CALL_POINTS = POINTS.filter((point) => point !== 'boot');

export interface ApiCall {
  point: FaultPoint;
  pool: string;
  /** An eviction does not name its node. */
  node?: string;
}

export const poolName = (seed: number): string => `s${seed}`;

/** Nodes and pods are named after their pool. */
export function classifyCall(method: string, url: URL, body: string): ApiCall | undefined {
  const point = pointOf(method, url, body);
  const [, pool, number] = /\b(s\d+)-(\d+\b)?/.exec(decodeURIComponent(url.href) + body) ?? [];
  return point && pool ? { point, pool, node: number && `${pool}-${number}` } : undefined;
}

function pointOf(method: string, { pathname, searchParams }: URL, body: string): FaultPoint | undefined {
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
