import { z } from 'zod';
import { KIB, MAX_NESTING, MAX_SPEC_BYTES } from '../limits.js';
import { API_VERSION } from '../names.js';
import type { Pool } from '../pool.js';
import { explainIssue, problemsOf, type Problem } from '../problems.js';
import { formatReference, MAX_REFERENCE_LENGTH, parseReference } from '../../image/reference.js';
import { rolloutSchema } from './rollout.js';
import { displayName, flag, isMapping, list, objectName, secretFields, section } from './fields.js';
import { selectorSchema } from './selector.js';
import { messageOf } from '../../text/text.js';

export { describeProblems, type Problem } from '../problems.js';

export const POOL_KIND = 'BootcNodePool';
/** The name becomes a label's value. */
export const MAX_POOL_NAME_LENGTH = 63;

const imageReference = z
  .string()
  .min(1)
  .max(MAX_REFERENCE_LENGTH)
  .transform((text, context) => {
    try {
      return formatReference(parseReference(text));
    } catch (error) {
      context.addIssue({ code: 'custom', message: messageOf(error) });
      return z.NEVER;
    }
  });

const image = section({
  ref: imageReference.describe('The image, with its registry, and a tag, a digest or both.'),
  updatePolicy: z
    .enum(['Automatic', 'Manual'])
    .default('Automatic')
    .describe('When the tag moves, Automatic rolls it out; Manual reports it and waits for approve.'),
  requireSignature: flag().default(false).describe('Have each host enforce its containers signature policy.'),
});

const disruption = section({
  rebootPolicy: z
    .enum(['RebootOnly', 'AllowSoftReboot'])
    .default('RebootOnly')
    .describe('AllowSoftReboot restarts only user space where the host can.'),
});

const reboot = section({
  id: displayName().describe('Any text. A new id reboots each node once, even with no change of image.'),
  onlyRequested: flag().default(false).describe('Reboot only the nodes that ask for it.'),
  keepImage: flag().default(false).describe('Each node keeps the image that it runs, whatever image.ref says.'),
});

const poolSpec = section({
  nodeSelector: selectorSchema().describe('The nodes of the pool. {} selects every node.'),
  image: image.describe('What the nodes should run.'),
  pullSecretRef: section(secretFields()).optional().describe('A dockerconfigjson Secret for pulling the image.'),
  disruption: disruption.prefault({}).describe('How nodes restart.'),
  dependsOn: list(objectName(MAX_POOL_NAME_LENGTH)).describe('Pools that must be up to date first.'),
  reboot: reboot.optional().describe('A rolling reboot.'),
  rollout: rolloutSchema().prefault({}).describe('The pace, order and safeguards of a rollout.'),
}).describe('Which nodes run which image, and how they get there.');

export type PoolSpec = z.output<typeof poolSpec>;
export const poolSpecSchema = (): z.ZodType<PoolSpec> => poolSpec;

export const poolSchema = (): z.ZodType<Pool> =>
  section({
    apiVersion: z.literal(API_VERSION).describe('The API group and version.'),
    kind: z.literal(POOL_KIND).describe('The kind of resource.'),
    metadata: z
      .object({ name: objectName(MAX_POOL_NAME_LENGTH).describe('The name of the pool.') })
      .describe('Kubernetes metadata. Only the name is read.'),
    spec: poolSpec,
    status: z.unknown().optional().describe('Written by the controller, and ignored as input.'),
  }).superRefine(({ metadata, spec }, context) => {
    const index = spec.dependsOn.indexOf(metadata.name);
    if (index < 0) return;
    context.addIssue({ code: 'custom', path: ['spec', 'dependsOn', index], message: 'a pool cannot depend on itself' });
  });

const manifestSchema = poolSchema();

export type ParsedPool = { ok: true; pool: Pool } | { ok: false; problems: Problem[] };

/** Validates a manifest and fills in the defaults. It never throws, and takes its own output unchanged. */
export function parsePool(input: unknown): ParsedPool {
  if (!isMapping(input)) return refusal([], `The input must be one ${POOL_KIND} manifest, as an object.`);
  const excess = excessIn(input.spec);
  if (excess) return refusal(['spec'], excess);

  const result = manifestSchema.safeParse(input, { error: explainIssue });
  if (!result.success) return { ok: false, problems: result.error.issues.flatMap(problemsOf) };

  const { apiVersion, kind, metadata, spec } = result.data;
  // The defaults count too, or a pool could pass here and fail when the workflow parses it again.
  const excessWithDefaults = excessIn(spec);
  if (excessWithDefaults) return refusal(['spec'], excessWithDefaults);
  return { ok: true, pool: { apiVersion, kind, metadata, spec } };
}

function refusal(path: Problem['path'], message: string): ParsedPool {
  return { ok: false, problems: [{ path, message }] };
}

/** Estimates the size as JSON and stops at the limit, so that a huge or circular value is refused quickly. */
function excessIn(spec: unknown): string | undefined {
  const PUNCTUATION_BYTES = 4;
  let bytes = 0;
  const visit = (value: unknown, depth: number): string | undefined => {
    bytes += PUNCTUATION_BYTES + (typeof value === 'string' ? value.length : 0);
    if (bytes > MAX_SPEC_BYTES) return `is larger than the limit of ${MAX_SPEC_BYTES / KIB} KiB`;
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
