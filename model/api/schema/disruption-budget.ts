import { z } from 'zod';
import { explainIssue, problemsOf, type Problem } from '../problems.js';
import { conditionsSchema } from './condition.js';
import { amount, flag, list, objectName, section } from './fields.js';
import { LABEL_KEY, LABEL_KEY_RULE, selectorSchema } from './selector.js';
import { freezeSchema } from './window.js';

export const budgetSpecSchema = section({
  maxUnavailable: amount(0).describe('How many of the selected nodes may be out: a count, or a percentage rounded up.'),
  nodeSelector: selectorSchema().default({}).describe('The nodes that it counts and protects. The default is all.'),
  countAsUnavailable: z
    .array(z.enum(['NotReady', 'Cordoned', 'Maintenance']))
    .max(3)
    .default(['NotReady'])
    .describe("Which nodes that are out for other reasons count. Maintenance is another tool's medik8s Lease."),
  topologyKey: z
    .string()
    .regex(new RegExp(`^(?:${LABEL_KEY})?$`), LABEL_KEY_RULE)
    .default('')
    .describe('A node label that names zones. With one, all pools keep to one zone at a time.'),
  paused: flag().default(false).describe('Pause every pool that has a selected node.'),
  freezes: list(freezeSchema()).describe('When no pool that has a selected node may reboot any.'),
}).describe('How many nodes all pools together may take out.');

const budgetSchema = z.object({ metadata: z.object({ name: objectName() }), spec: budgetSpecSchema });

export function parseBudget(manifest: unknown): z.output<typeof budgetSchema> | Problem[] {
  const { data, error } = budgetSchema.safeParse(manifest, { error: explainIssue });
  return data ?? error.issues.flatMap(problemsOf);
}

const count = z.int().min(0).optional();

export const budgetStatusSchema = z
  .object({
    observedGeneration: count.describe('The generation of the spec that this status describes.'),
    nodeCount: count.describe('Nodes that it selects.'),
    maxUnavailable: count.describe('spec.maxUnavailable, in nodes.'),
    unavailableCount: count.describe('Nodes that count against it.'),
    holders: z
      .array(
        z.object({
          node: z.string().describe('The name of the Node.'),
          pool: z.string().optional().describe('The pool that has it out. Unset if it is out for another reason.'),
          reason: z.string().describe('Slot, or else NotReady, Cordoned or Maintenance.'),
        }),
      )
      .optional()
      .describe('The first 50 of those nodes.'),
    zones: z.array(z.string()).optional().describe('The zones in which pools have nodes out.'),
    conditions: conditionsSchema.optional().describe('DisruptionAllowed.'),
  })
  .describe('Who holds its slots. A worker writes it, while a rollout has to do with the budget.');

export type DisruptionBudgetSpec = z.output<typeof budgetSpecSchema>;
export type DisruptionBudgetStatus = z.output<typeof budgetStatusSchema>;
