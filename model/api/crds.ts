import { stringify } from 'yaml';
import type { z } from 'zod';
import { bootcNodeSpecSchema, bootcNodeStatusSchema } from './schema/bootc-node.js';
import { budgetSpecSchema, budgetStatusSchema } from './schema/disruption-budget.js';
import { fleetSpecSchema } from './schema/fleet.js';
import { fleetStatusSchema } from './fleet-status.js';
import { jsonSchemaOf, type JsonSchema } from './schema/json-schema.js';
import { API_GROUP, API_VERSION, BUDGET_KIND, FLEET_KIND, POOL_KIND, POOL_LABEL, REQUEST_KIND } from './names.js';
import { MAX_POOL_NAME_LENGTH, poolSchema, poolSpecSchema } from './schema/pool.js';
import { requestSpecSchema, requestStatusSchema } from './schema/rollout-request.js';
import { poolStatusSchema } from './pool-status.js';

interface Resource {
  kind: string;
  shortName: string;
  description: string;
  maxNameLength?: number;
  spec: z.ZodType;
  status: z.ZodType;
  /** The status until the first one is written. */
  firstStatus?: object;
  /** Those with a priority show only with `-o wide`. */
  columns: { name: string; type: string; jsonPath: string; priority?: 1 }[];
}

const condition = (type: string, field: string): string => `.status.conditions[?(@.type=="${type}")].${field}`;

const POOL: Resource = {
  kind: POOL_KIND,
  shortName: 'bnp',
  description: 'A set of nodes and the bootc image that they should run.',
  maxNameLength: MAX_POOL_NAME_LENGTH,
  spec: poolSpecSchema(),
  status: poolStatusSchema,
  // Flux's kstatus takes a resource with no observedGeneration for healthy.
  firstStatus: { observedGeneration: 0 },
  columns: [
    { name: 'Nodes', type: 'integer', jsonPath: '.status.nodeCount' },
    { name: 'Updated', type: 'integer', jsonPath: '.status.updatedCount' },
    { name: 'Updating', type: 'integer', jsonPath: '.status.updatingCount' },
    { name: 'Degraded', type: 'integer', jsonPath: '.status.degradedCount' },
    { name: 'Status', type: 'string', jsonPath: condition('UpToDate', 'reason') },
    { name: 'Ready', type: 'string', jsonPath: condition('Ready', 'status') },
    { name: 'Reason', type: 'string', jsonPath: condition('Ready', 'reason') },
    { name: 'Image', type: 'string', jsonPath: '.spec.image.ref', priority: 1 },
    { name: 'Target', type: 'string', jsonPath: '.status.targetDigest', priority: 1 },
  ],
};

const NODE: Resource = {
  kind: 'BootcNode',
  shortName: 'bn',
  description: 'The bootc host behind the Node of the same name.',
  spec: bootcNodeSpecSchema,
  status: bootcNodeStatusSchema,
  columns: [
    { name: 'Pool', type: 'string', jsonPath: `.metadata.labels.${POOL_LABEL.replaceAll('.', '\\.')}` },
    { name: 'Version', type: 'string', jsonPath: '.status.booted.version' },
    { name: 'Desired', type: 'string', jsonPath: '.spec.desiredImageState' },
    { name: 'Activity', type: 'string', jsonPath: condition('Idle', 'reason') },
    { name: 'Degraded', type: 'string', jsonPath: condition('Degraded', 'status') },
    { name: 'Booted', type: 'string', jsonPath: '.status.booted.imageDigest', priority: 1 },
    { name: 'Image', type: 'string', jsonPath: '.spec.desiredImage', priority: 1 },
  ],
};

const BUDGET: Resource = {
  kind: BUDGET_KIND,
  shortName: 'bdb',
  description: 'A limit on the nodes that all pools together take out.',
  spec: budgetSpecSchema,
  status: budgetStatusSchema,
  columns: [
    { name: 'Max unavailable', type: 'string', jsonPath: '.spec.maxUnavailable' },
    { name: 'Unavailable', type: 'integer', jsonPath: '.status.unavailableCount' },
    { name: 'Paused', type: 'boolean', jsonPath: '.spec.paused' },
    { name: 'Holders', type: 'string', jsonPath: condition('DisruptionAllowed', 'message') },
  ],
};

const FLEET: Resource = {
  kind: FLEET_KIND,
  shortName: 'bf',
  description: 'Clusters that get one bootc image in stages.',
  maxNameLength: MAX_POOL_NAME_LENGTH,
  spec: fleetSpecSchema(),
  status: fleetStatusSchema,
  firstStatus: POOL.firstStatus,
  columns: [
    { name: 'Clusters', type: 'integer', jsonPath: '.status.clusterCount' },
    { name: 'Updated', type: 'integer', jsonPath: '.status.updatedCount' },
    { name: 'Stage', type: 'string', jsonPath: '.status.rollout.stage' },
    ...POOL.columns.filter(({ name }) => ['Ready', 'Reason', 'Image', 'Target'].includes(name)),
  ],
};

const REQUEST: Resource = {
  kind: REQUEST_KIND,
  shortName: 'brr',
  description: 'One action on a pool or a fleet, done once and on the record.',
  spec: requestSpecSchema(),
  status: requestStatusSchema(),
  columns: [
    { name: 'Pool', type: 'string', jsonPath: '.spec.pool' },
    { name: 'Fleet', type: 'string', jsonPath: '.spec.fleet', priority: 1 },
    { name: 'Action', type: 'string', jsonPath: '.spec.action' },
    { name: 'By', type: 'string', jsonPath: '.spec.by' },
    { name: 'Verified', type: 'boolean', jsonPath: '.status.verified' },
    { name: 'Result', type: 'string', jsonPath: '.status.result' },
    { name: 'Reason', type: 'string', jsonPath: '.spec.reason', priority: 1 },
    { name: 'Message', type: 'string', jsonPath: '.status.message', priority: 1 },
  ],
};

/** The text of each generated file, by its path in the project. */
export function generatedFiles(): Record<string, string> {
  const header = '# Generated from model/ by `npm run generate`. Do not edit.\n';
  const yamlOf = (resource: Resource): string => header + stringify(crdOf(resource), { version: '1.1', lineWidth: 0 });
  const editorSchema = jsonSchemaOf(poolSchema(), (part) => delete part['x-kubernetes-validations']);
  return {
    'deploy/crds/bootcdisruptionbudgets.yaml': yamlOf(BUDGET),
    'deploy/crds/bootcfleets.yaml': yamlOf(FLEET),
    'deploy/crds/bootcnodepools.yaml': yamlOf(POOL),
    'deploy/crds/bootcnodes.yaml': yamlOf(NODE),
    'deploy/crds/bootcrolloutrequests.yaml': yamlOf(REQUEST),
    'deploy/pool.schema.json': `${JSON.stringify({ title: POOL_KIND, ...editorSchema }, null, 2)}\n`,
  };
}

function crdOf(resource: Resource): object {
  const { kind, shortName, description, maxNameLength, spec, status, firstStatus, columns } = resource;
  const singular = kind.toLowerCase();
  const plural = `${singular}s`;
  const properties = {
    apiVersion: { type: 'string' },
    kind: { type: 'string' },
    metadata: {
      type: 'object',
      ...(maxNameLength && { properties: { name: { type: 'string', maxLength: maxNameLength } } }),
    },
    spec: jsonSchemaOf(spec, makeStructural),
    status: { ...jsonSchemaOf(status, makeStructural), ...(firstStatus && { default: firstStatus }) },
  };
  const version = {
    name: API_VERSION.slice(API_GROUP.length + 1),
    served: true,
    storage: true,
    subresources: { status: {} },
    additionalPrinterColumns: [...columns, { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' }],
    schema: { openAPIV3Schema: { type: 'object', description, required: ['spec'], properties } },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${API_GROUP}` },
    spec: {
      group: API_GROUP,
      scope: 'Cluster',
      names: { kind, listKind: `${kind}List`, singular, plural, shortNames: [shortName] },
      versions: [version],
    },
  };
}

/** Rewrites one part of a JSON Schema in the subset that Kubernetes takes. */
function makeStructural(part: JsonSchema): void {
  if (part.anyOf) {
    // Our only union is a count or a percentage. Each bound applies to its own type alone.
    Object.assign(part, ...part.anyOf, { 'x-kubernetes-int-or-string': true });
    delete part.anyOf;
    delete part.type;
  }
  // A default in the CRD would be written into stored objects, where it shows as drift and outlives a change of ours.
  if (part.default !== undefined && !['[]', '{}'].includes(JSON.stringify(part.default))) {
    part.description = `${part.description} Default: ${JSON.stringify(part.default)}.`;
  }
  delete part.default;
  delete part.$schema;
  delete part.propertyNames;
  if (part.additionalProperties === false) delete part.additionalProperties;
  if (part.format === 'date-time') delete part.pattern;
  if (part.minimum === Number.MIN_SAFE_INTEGER) delete part.minimum;
  if (part.maximum === Number.MAX_SAFE_INTEGER) delete part.maximum;
}
