import type { InventoryNode } from '../../model/status/inventory.js';
import { plural } from '../../model/text/text.js';
import { paragraphs, shortenDigests, table, wrap, type View } from './layout.js';

const STATES: Record<InventoryNode['state'], string> = {
  UpToDate: 'up to date',
  Pending: 'pending',
  Drifted: 'drifted',
  Unknown: 'unknown',
};

export function renderInventory(nodes: readonly (InventoryNode & { cluster?: string })[], view: View): string {
  if (nodes.length === 0) return 'The cluster has no nodes.';
  // Without the algorithm, as `docker images` has them, so that a row fits 80 columns.
  const short = (digest = '-'): string => shortenDigests(digest).replace(/^sha\d+:/, '');
  const rows = nodes.map(({ cluster, name, pool = '-', state, booted, staged }) => [
    cluster ? `${cluster}/${name}` : name,
    pool,
    state,
    short(booted?.digest),
    short(staged?.digest),
    booted?.version ?? '-',
  ]);
  const counts = Object.entries(STATES).flatMap(([state, words]) => {
    const { length } = nodes.filter((node) => node.state === state);
    return length > 0 ? `${length} ${words}` : [];
  });
  return paragraphs(
    table([['NODE', 'POOL', 'STATE', 'BOOTED', 'STAGED', 'VERSION'], ...rows], view),
    wrap(`${plural(nodes.length, 'node')}: ${counts.join(', ')}`, 0, view),
  );
}
