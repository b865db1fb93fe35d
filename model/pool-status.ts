import { z } from 'zod';
import { conditionsSchema } from './condition-schema.js';

const count = z.int().min(0).optional();

/** The API server drops any field that is not here, so run `npm run generate` after adding one. */
export const poolStatusSchema = z
  .object({
    observedGeneration: count.describe('The generation of the spec that this status describes.'),
    targetDigest: z.string().optional().describe('The digest that the nodes should run.'),
    deployedDigest: z.string().optional().describe('The last digest that ran on every node.'),
    updateAvailable: z.boolean().optional().describe('Whether targetDigest differs from deployedDigest.'),
    nextTagResolutionTime: z.iso.datetime({ offset: true }).optional().describe('When the tag is next looked up.'),
    nodeCount: count.describe('Nodes in the pool.'),
    updatedCount: count.describe('Nodes that run the target.'),
    updatingCount: count.describe('Nodes that are staging, staged or rebooting.'),
    degradedCount: count.describe('Nodes that are degraded.'),
    conditions: conditionsSchema.optional().describe('UpToDate and Degraded, among others.'),
  })
  .describe('How far the pool has got. The controller writes it.');

export type PoolResourceStatus = z.output<typeof poolStatusSchema>;
