/** The kind BootcFleet. Workflows load this file, so it exports no schema: see `fields.ts`. */
import { z } from 'zod';
import { MAX_BATCHES, MAX_FLEET_CLUSTERS, MAX_FLEET_SPEC_BYTES } from '../limits.js';
import { API_VERSION, FLEET_KIND } from '../names.js';
import { analysesSchema } from './analysis.js';
import { amount, distinctNames, objectName, seconds, secretFields, section } from './fields.js';
import { batchHooksSchema, fleetHooksSchema } from './hook.js';
import { imageReference } from './image.js';
import { parseManifest, type Refused } from './parse-manifest.js';
import { MAX_POOL_NAME_LENGTH } from './pool.js';
import { labelsSchema, selectorSchema } from './selector.js';

const name = (): z.ZodString => objectName(MAX_POOL_NAME_LENGTH);

function namedList<Item extends { name: string }>(item: z.ZodType<Item>, maxItems: number): z.ZodType<Item[]> {
  return z
    .array(item)
    .min(1)
    .max(maxItems)
    .check(distinctNames<Item>(({ name }) => name));
}

const cluster = section({
  name: name().describe('What status and requests call the cluster.'),
  labels: labelsSchema().default({}).describe("What the stages' selectors match."),
  kubeconfigSecretRef: section({
    ...secretFields(),
    key: z.string().min(1).max(253).default('value').describe('The key that holds the kubeconfig.'),
  }).describe('A Secret on the hub with a kubeconfig that names no command and no file.'),
});

const stage = section({
  name: name().describe('What status calls the stage.'),
  clusterSelector: selectorSchema().describe('A cluster belongs to the first stage that selects it. {} selects all.'),
  approval: z.enum(['Automatic', 'Manual']).default('Automatic').describe('Manual waits for approve, for each digest.'),
  maxConcurrent: amount(1).default(1).describe('How many of its clusters may update at once: a count or a percentage.'),
  minUpdated: amount(1)
    .default('100%')
    .describe('How many of its clusters must be done for it to pass: a count, or a percentage rounded up.'),
  soakSeconds: seconds(0).default(0).describe('How long to wait once they are.'),
  hooks: batchHooksSchema().describe("Hooks for this stage alone, called after the fleet's own."),
  analysis: analysesSchema('Clusters').describe("Queries for this stage alone, read after the fleet's own."),
});

const fleetSpec = section({
  image: section({
    ref: imageReference().describe('The image. It is resolved on the hub, and only the digest travels.'),
  }).describe('What the clusters should run.'),
  pullSecretRef: section(secretFields()).optional().describe('A dockerconfigjson Secret for resolving a tag.'),
  clusters: namedList(cluster, MAX_FLEET_CLUSTERS).describe('The clusters. Their pools opt in with image.fleet.'),
  stages: namedList(stage, MAX_BATCHES).describe('The order in which they get an image.'),
  haltAfterFailures: amount(1)
    .default(1)
    .describe('Halt when this many clusters have failed: a count or a percentage.'),
  onFailure: z.enum(['Halt', 'Rollback']).default('Halt').describe('Whether a halt waits for you or rolls back.'),
  offlineAfterSeconds: seconds(1).default(3600).describe('Halt when a cluster that has begun is silent for this long.'),
  hooks: fleetHooksSchema().describe('Webhooks to call or Jobs to run on the hub. A stage counts as a batch.'),
  analysis: analysesSchema('Clusters').describe('Prometheus queries, read during each soak and after each stage.'),
}).describe('Which clusters run which image, and in what order they get it.');

export type FleetSpec = z.output<typeof fleetSpec>;
export type FleetCluster = z.output<typeof cluster>;
export type ClusterAddress = Pick<FleetCluster, 'name' | 'kubeconfigSecretRef'>;
export type Stage = z.output<typeof stage>;

/** A fleet after validation, with every default filled in. */
export interface Fleet {
  apiVersion: typeof API_VERSION;
  kind: typeof FLEET_KIND;
  metadata: { name: string };
  spec: FleetSpec;
}

export const fleetSpecSchema = (): z.ZodType<FleetSpec> => fleetSpec;

const manifestSchema = section({
  apiVersion: z.literal(API_VERSION),
  kind: z.literal(FLEET_KIND),
  metadata: z.object({ name: name() }),
  spec: fleetSpec,
  status: z.unknown().optional(),
});

/** Validates a manifest and fills in the defaults. It never throws, and takes its own output unchanged. */
export function parseFleet(input: unknown): { ok: true; fleet: Fleet } | Refused {
  const parsed = parseManifest(input, manifestSchema, { kind: FLEET_KIND, maxSpecBytes: MAX_FLEET_SPEC_BYTES });
  if (!parsed.ok) return parsed;
  const { apiVersion, kind, metadata, spec } = parsed.manifest;
  return { ok: true, fleet: { apiVersion, kind, metadata, spec } };
}
