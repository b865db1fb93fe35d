/**
 * JSON Merge Patch (RFC 7386), for state that holds no null. Histories store these patches, so `applyPatch` must never
 * change. The libraries for it skip the key `constructor`, which is a valid name for a node.
 */

type Mapping = Record<string, unknown>;

const isMapping = (value: unknown): value is Mapping =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const own = (mapping: Mapping, key: string): unknown => (Object.hasOwn(mapping, key) ? mapping[key] : undefined);

/** Undefined if the two are the same as JSON, whatever the order of their keys. */
export function diff(before: unknown, after: unknown): unknown {
  if (before === after) return undefined;
  if (Array.isArray(before) && Array.isArray(after)) {
    return before.length === after.length && after.every((item, at) => isSame(before[at], item)) ? undefined : after;
  }
  if (!isMapping(before) || !isMapping(after)) return after ?? null;
  let patch: Mapping | undefined;
  for (const key in after) {
    const change = diff(own(before, key), after[key]);
    if (change !== undefined) (patch ??= {})[key] = change;
  }
  for (const key in before) if (before[key] !== undefined && !Object.hasOwn(after, key)) (patch ??= {})[key] = null;
  return patch;
}

export function isSame(a: unknown, b: unknown): boolean {
  return diff(a, b) === undefined;
}

/** Changes `target` in place. */
export function applyPatch(target: object, patch: object): void {
  const mapping = target as Mapping;
  for (const [key, change] of Object.entries(patch as Mapping)) {
    const value = own(mapping, key);
    if (change === null) delete mapping[key];
    else if (isMapping(change) && isMapping(value)) applyPatch(value, change);
    else mapping[key] = change;
  }
}
