import type { z } from 'zod';
import { BUDGET_KIND, FLEET_KIND, POOL_KIND } from '../names.js';
import { KIB, MAX_NESTING } from '../limits.js';
import { explainIssue, problemsOf, type Problem } from '../problems.js';
import { isMapping } from './fields.js';

const KINDS = [POOL_KIND, FLEET_KIND, BUDGET_KIND];
const KIND_RULE = `must be ${POOL_KIND} for a pool, ${FLEET_KIND} for a fleet, or ${BUDGET_KIND} for a budget`;

export interface Refused {
  ok: false;
  problems: Problem[];
}

export function refusal(path: Problem['path'], message: string): Refused {
  return { ok: false, problems: [{ path, message }] };
}

/** Validates a manifest and fills in the defaults. It never throws. */
export function parseManifest<Manifest extends { spec: object }>(
  input: unknown,
  schema: z.ZodType<Manifest>,
  { kind, maxSpecBytes }: { kind: string; maxSpecBytes: number },
): { ok: true; manifest: Manifest } | Refused {
  if (!isMapping(input)) return refusal([], `The input must be one ${kind} manifest, as an object.`);
  // The other fields are not checked, because this schema may not be the one that was meant.
  if (typeof input.kind === 'string' && input.kind !== kind)
    return refusal(['kind'], KINDS.includes(input.kind) ? `must be ${kind} here, not ${input.kind}` : KIND_RULE);
  const excess = excessIn(input.spec, maxSpecBytes);
  if (excess) return refusal(['spec'], excess);

  const result = schema.safeParse(input, { error: explainIssue });
  if (!result.success) return { ok: false, problems: result.error.issues.flatMap(problemsOf) };

  // The defaults count too, or a manifest could pass here and fail when the workflow parses it again.
  const excessWithDefaults = excessIn(result.data.spec, maxSpecBytes);
  return excessWithDefaults ? refusal(['spec'], excessWithDefaults) : { ok: true, manifest: result.data };
}

/** Estimates the size as JSON and stops at the limit, so that a huge or circular value is refused quickly. */
function excessIn(spec: unknown, maxBytes: number): string | undefined {
  const PUNCTUATION_BYTES = 4;
  let bytes = 0;
  const visit = (value: unknown, depth: number): string | undefined => {
    bytes += PUNCTUATION_BYTES + (typeof value === 'string' ? value.length : 0);
    if (bytes > maxBytes) return `is larger than the limit of ${maxBytes / KIB} KiB`;
    if (typeof value !== 'object' || value === null) return undefined;
    if (depth >= MAX_NESTING) return `is nested deeper than the limit of ${MAX_NESTING} levels`;
    for (const [key, child] of Object.entries(value)) {
      // zod drops this key silently, which would widen a selector.
      if (key === '__proto__') return 'must not hold the key __proto__';
      bytes += Array.isArray(value) ? 0 : key.length;
      const excess = visit(child, depth + 1);
      if (excess) return excess;
    }
    return undefined;
  };
  return visit(spec, 0);
}
