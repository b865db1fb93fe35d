import { z } from 'zod';
import { MAX_SPEC_BYTES } from '../limits.js';
import { API_VERSION, POOL_KIND } from '../names.js';
import type { Pool } from '../pool.js';
import { digestSchema, imageReference, repositoryName } from './image.js';
import { parseManifest, refusal, type Refused } from './parse-manifest.js';
import { rolloutSchema } from './rollout.js';
import { displayName, flag, list, objectName, secretFields, section, serverRule } from './fields.js';
import { selectorSchema } from './selector.js';

/** The name becomes a label's value. */
export const MAX_POOL_NAME_LENGTH = 63;

const IMAGE_RULE = 'needs either ref, or both fleet and repository';

const image = section({
  ref: imageReference().optional().describe('The image, with its registry, and a tag, a digest or both.'),
  fleet: objectName(MAX_POOL_NAME_LENGTH).optional().describe('In place of ref: the BootcFleet that picks the digest.'),
  repository: repositoryName()
    .optional()
    .describe("With fleet: the registry and path to pull the fleet's digest from."),
  updatePolicy: z
    .enum(['Automatic', 'Manual'])
    .default('Automatic')
    .describe('When the tag moves, Automatic rolls it out; Manual reports it and waits for approve.'),
  requireSignature: flag().default(false).describe('Have each host enforce its containers signature policy.'),
})
  .superRefine(({ ref, fleet, repository }, context) => {
    const add = (field: string, message: string): void => context.addIssue({ code: 'custom', path: [field], message });
    if (ref !== undefined) {
      if ((fleet ?? repository) !== undefined) add('ref', 'cannot be given with fleet or repository');
    } else if (fleet === undefined) add(repository === undefined ? 'ref' : 'fleet', 'is required');
    else if (repository === undefined) add('repository', 'is required with fleet');
  })
  .meta(serverRule('has(self.ref) != has(self.fleet) && has(self.fleet) == has(self.repository)', IMAGE_RULE));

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

type WrittenSpec = z.output<typeof poolSpec>;
type WrittenImage = WrittenSpec['image'];
export type PoolSpec = Omit<WrittenSpec, 'image'> & {
  image: Omit<WrittenImage, 'ref' | 'fleet' | 'repository'> & { ref: string };
};
export const poolSpecSchema = (): z.ZodType<WrittenSpec> => poolSpec;

export const poolSchema = (): z.ZodType<Omit<Pool, 'spec'> & { spec: WrittenSpec; status?: unknown }> =>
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
const promotedSchema = z.object({
  memory: z.object({ promotion: z.object({ fleet: z.string(), digest: digestSchema() }) }),
});

/** `awaitsFleet` is set for a sound manifest whose fleet has yet to give it a digest. */
export type ParsedPool = { ok: true; pool: Pool; fleet?: string } | (Refused & { awaitsFleet?: string });

/**
 * Validates a manifest and fills in the defaults. It never throws, and takes its own output unchanged. A resource that
 * follows a fleet gets the digest that its status remembers as its `image.ref`.
 */
export function parsePool(input: unknown): ParsedPool {
  const parsed = parseManifest(input, manifestSchema, { kind: POOL_KIND, maxSpecBytes: MAX_SPEC_BYTES });
  if (!parsed.ok) return parsed;
  const { apiVersion, kind, metadata, spec, status } = parsed.manifest;
  const { ref: given, fleet, repository, ...settings } = spec.image;
  const promotion = promotedSchema.safeParse(status).data?.memory.promotion;
  const ref = given ?? (promotion && promotion.fleet === fleet ? `${repository}@${promotion.digest}` : undefined);
  if (ref === undefined) {
    const message = 'a pool follows a fleet only as a resource, once the fleet has promoted an image to it';
    return { ...refusal(['spec', 'image', 'fleet'], message), awaitsFleet: fleet };
  }
  const pool = { apiVersion, kind, metadata, spec: { ...spec, image: { ref, ...settings } } };
  return fleet === undefined ? { ok: true, pool } : { ok: true, pool, fleet };
}
