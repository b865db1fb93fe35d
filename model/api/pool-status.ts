import { z } from 'zod';
import type { RolloutStatus } from '../status/status.js';
import { conditionsSchema } from './schema/condition.js';

const count = z.int().min(0).optional();

const text = z.string().optional();
const time = z.iso.datetime({ offset: true });

const image = z.object({
  repository: z.string().describe('The registry and path.'),
  digest: z.string().describe('The digest of the index, or of the only manifest.'),
  architectures: z.record(z.string(), z.string()).optional().describe('The digest for each architecture.'),
  manifests: z
    .array(
      z.object({
        architecture: z.string().describe('Such as amd64.'),
        variant: z.string().describe('Such as v2, or default.'),
        digest: z.string().describe('The digest of the manifest.'),
      }),
    )
    .optional()
    .describe('Every manifest of each architecture that has a variant, or more than one manifest.'),
});

const promotion = z.object({
  fleet: z.string().describe('The fleet that the pool followed.'),
  requestUid: z.string().describe('The UID of the promote request.'),
  digest: z.string().describe('The digest that it named.'),
  stageOnly: z.boolean().describe('Whether nodes may only pull it.'),
});

const memorySchema = z.object({
  promotion: promotion.optional().describe('The last promote request that was accepted.'),
  generation: count.describe('The last generation of the spec that was acted on.'),
  seenUntil: time.optional().describe("Rollouts that had ended by this time, on Temporal's clock, are accounted for."),
  resolved: z
    .object({
      ref: z.string().describe('The reference that was looked up.'),
      image: image.describe('What it named.'),
      moved: z.boolean().describe('Whether the tag moved here, rather than the spec.'),
    })
    .optional()
    .describe('The last lookup that worked.'),
  lookupProblem: text.describe('Why the last lookup failed.'),
  approvedImages: z
    .array(image)
    .optional()
    .describe('The last images that went through a whole rollout, newest first.'),
  clearedDigest: text.describe('An image that was approved while nodes caught up, until its rollout begins.'),
  rejectedDigests: z.array(z.string()).optional().describe('Images that were rolled back.'),
  skippedNodes: z
    .array(z.object({ name: z.string().describe('The name of the Node.'), uid: z.string().describe('Its UID.') }))
    .optional()
    .describe('Nodes that were skipped, or rolled back by hand.'),
  abortedGeneration: count.describe('No rollout starts while the spec has this generation.'),
  pause: z
    .object({
      by: text.describe('Who paused.'),
      reason: text.describe('Why.'),
      fleet: text.describe('Whose hub, if one did.'),
    })
    .optional()
    .describe('A pause that was in force when the last rollout ended. The next one starts with it.'),
  rebootId: text.describe('The last spec.reboot.id that was carried out.'),
  rebootIdUnderWay: text.describe('The spec.reboot.id that was last handed to a rollout, until it is carried out.'),
  retryRequests: z.array(z.string()).optional().describe('The UIDs of the last retry requests that were carried out.'),
  nodesAtRest: z.boolean().optional().describe('Whether each node was left running the image that it was asked to.'),
  refusal: z
    .object({ message: z.string().describe("The workflow's words."), retryAt: time.describe('When to try again.') })
    .optional()
    .describe('Why the workflow turned the spec down.'),
});

/** Its other fields are kept unchecked, because a newer worker may answer with more. */
const rolloutSchema = z
  .object({
    observedAt: time.describe('When the controller last changed this copy.'),
    rolloutId: z.string().describe("The run ID of the rollout's first run."),
    phase: z.string().describe('Such as Rolling, Waiting, Halted or Succeeded.'),
  })
  .meta({ 'x-kubernetes-preserve-unknown-fields': true });

/** The API server drops any field that is not here, so run `npm run generate` after adding one. */
export const poolStatusSchema = z
  .object({
    observedGeneration: count.describe('The generation of the spec that this status describes.'),
    targetDigest: z.string().optional().describe('The digest that the nodes should run.'),
    deployedDigest: z.string().optional().describe('The last digest that ran on every node.'),
    updateAvailable: z.boolean().optional().describe('Whether targetDigest differs from deployedDigest.'),
    nextTagResolutionTime: time
      .optional()
      .describe(
        'When the tag is next looked up. Set only during a rollout: an idle pool looks it up too, but writes nothing.',
      ),
    nodeCount: count.describe('Nodes in the pool.'),
    updatedCount: count.describe('Nodes that run the target.'),
    updatingCount: count.describe('Nodes that are staging, staged or rebooting.'),
    degradedCount: count.describe('Nodes that are degraded.'),
    conditions: conditionsSchema.optional().describe('UpToDate, Degraded, Ready, Reconciling and Stalled.'),
    promotion: promotion
      .extend({
        bootedCount: z.int().min(0).describe('Nodes that run it, skipped ones aside.'),
        unhealthy: text.describe('Set if haltAfterFailures of those, or all, are NotReady after their rollout.'),
      })
      .optional()
      .describe('The promote request that this status answers.'),
    rollout: rolloutSchema
      .optional()
      .describe('The latest rollout as `status -o json` shows it, with its waits and nodes. Long lists are cut short.'),
    memory: memorySchema.optional().describe('What the controller remembers between rollouts. Do not edit it.'),
  })
  .describe('How far the pool has got. The controller writes it.');

export type PublishedRollout = RolloutStatus & { observedAt: string };
export type PoolResourceStatus = Omit<z.output<typeof poolStatusSchema>, 'rollout'> & { rollout?: PublishedRollout };
export type PoolMemory = z.output<typeof memorySchema>;
