/** Prepares the status of a pool or a fleet for the API server. */
import { isMapping } from '../model/api/schema/fields.js';
import type { KubeObject } from '../model/kube/objects.js';
import { clipCause, wellFormed } from '../model/text/text.js';

/** As many nodes as the status screen shows. */
const MAX_ITEMS = 20;
const MAX_TEXT_LENGTH = 1_000;

/** The status as the API server will return it. If the two differed, every pass would write it again. */
export function asStored<Status>(status: Status): Status {
  const json = JSON.stringify(status, (_, value: unknown) => (typeof value === 'string' ? wellFormed(value) : value));
  return JSON.parse(json) as Status;
}

/** Shortens every list and text, so that the bound also holds for fields that a newer worker adds. */
export function cutShort(value: unknown): unknown {
  if (typeof value === 'string') return clipCause(value, MAX_TEXT_LENGTH);
  if (Array.isArray(value)) return value.slice(0, MAX_ITEMS).map(cutShort);
  if (!isMapping(value)) return value;
  const present = Object.entries(value).filter(([, field]) => field != null);
  return Object.fromEntries(present.map(([key, field]) => [key, cutShort(field)]));
}

/** A merge patch that replaces the whole status, and fails with 409 if the resource has changed since it was read. */
export function statusPatch(resource: KubeObject & { status?: object }, status: object): object {
  const { resourceVersion } = resource.metadata;
  return { metadata: { resourceVersion }, status: replacing(resource.status, status) };
}

/** A merge patch keeps whatever it does not name, so what has gone is named with a null. */
function replacing(before: unknown, after: unknown): unknown {
  if (!isMapping(before) || !isMapping(after)) return after ?? null;
  const keys = Object.keys({ ...before, ...after });
  return Object.fromEntries(keys.map((key) => [key, replacing(before[key], after[key])]));
}
