import { z } from 'zod';
import { analysesSchema } from './analysis.js';
import { batchHooksSchema, rolloutHooksSchema } from './hook.js';
import { MAX_BATCHES, MAX_LIST_ITEMS } from '../limits.js';
import { ZONE_LABEL } from '../names.js';
import { amount, displayName, DNS_SUBDOMAIN, flag, integer, list, seconds, section } from './fields.js';
import { LABEL_KEY, LABEL_KEY_RULE, labelKey, selectorSchema } from './selector.js';
import { freezeSchema, windowSchema } from './window.js';

const drain = section({
  force: flag().default(true).describe('Evict pods that have no controller. No disruption budget is ever bypassed.'),
  deleteEmptyDirData: flag().default(true).describe('Evict pods that have emptyDir volumes, whose data is lost.'),
  waitForVolumeDetachSeconds: seconds(0)
    .default(120)
    .describe('The longest wait for the volumes of evicted pods to detach. 0 does not wait.'),
  skipPods: list(selectorSchema()).describe('Label selectors for pods that stay on the node through its reboot.'),
  // No defaults here: clients and workers of 0.1.0 refuse a spec that has a field which they do not know.
  delaySeconds: seconds(0).optional().describe('The wait between the cordon and the first eviction. The default is 0.'),
  waitForPods: z
    .array(selectorSchema())
    .max(MAX_LIST_ITEMS)
    .optional()
    .describe('Label selectors for pods that are left to end by themselves, after the cordon and before any eviction.'),
});

const batch = section({
  size: amount(1).optional().describe('A count of nodes, or a percentage of the pool. The last batch takes the rest.'),
  soakSeconds: seconds(0).default(0).describe('How long to wait after the batch.'),
  hooks: batchHooksSchema().describe("Hooks for this batch alone, called after the rollout's own."),
});

const batches = list(batch, MAX_BATCHES).superRefine((all, context) => {
  all.slice(0, -1).forEach(({ size }, index) => {
    if (size !== undefined) return;
    context.addIssue({ code: 'custom', path: [index, 'size'], message: 'is required on every batch but the last' });
  });
});

const rollout = section({
  maxUnavailable: amount(0)
    .default(1)
    .describe('How many nodes may be out at once: a count, or a percentage rounded up. 0 holds the rollout.'),
  countAsUnavailable: z
    .array(z.enum(['NotReady', 'Cordoned']))
    .max(2)
    .default(['NotReady'])
    .describe('Which nodes that are out for other reasons count against maxUnavailable.'),
  maxStaging: amount(1).default(50).describe('How many nodes may pull the image at once: a count or a percentage.'),
  paused: flag().default(false).describe('Permit no more reboots. Staging goes on.'),
  drainTimeoutSeconds: seconds(0).default(0).describe('How long one drain may take. 0 is no limit.'),
  stageTimeoutSeconds: seconds(1).default(3600).describe('How long a node may take to pull and stage the image.'),
  rebootTimeoutSeconds: seconds(1).default(1800).describe('How long a node may take to reboot and be healthy again.'),
  checkTimeoutSeconds: seconds(1).default(600).describe('How long the checks before or after a reboot may take.'),
  minReadySeconds: seconds(0).default(0).describe('How long a rebooted node must stay healthy to free its slot.'),
  haltAfterFailures: amount(1)
    .default(2)
    .describe('Halt when this many nodes have failed on one image: a count, or a percentage rounded up.'),
  // No default here: clients and workers of 0.1.0 refuse a spec that has a field which they do not know.
  failureGraceSeconds: seconds(0)
    .optional()
    .describe('How long an updated node, or a workload on one, may be unhealthy before it counts. The default is 120.'),
  onFailure: z.enum(['Halt', 'Rollback']).default('Halt').describe('Whether a halt waits for you or rolls back.'),
  order: z
    .enum(['Fastest', 'Name', 'OrderedReady'])
    .default('Fastest')
    .describe(
      'Fastest picks nodes whose drains do not compete for a disruption budget. Name goes by name. ' +
        'OrderedReady takes one node at a time, highest ordinal first, while every member is Ready.',
    ),
  topologyKey: z
    .string()
    .regex(new RegExp(`^(?:${LABEL_KEY})?$`), LABEL_KEY_RULE)
    .default(ZONE_LABEL)
    .describe('The node label that names zones, which roll one at a time. "" turns that off.'),
  drain: drain.prefault({}).describe('How nodes are drained.'),
  batches: batches.describe('Roll the pool in these steps.'),
  batchPartition: integer(0).optional().describe('The last batch that may run unapproved, counted from 0.'),
  hooks: rolloutHooksSchema().describe('Webhooks to call or Jobs to run, in order.'),
  windows: list(windowSchema()).describe('When nodes may reboot. With none, they always may.'),
  freezes: list(freezeSchema()).describe('When no node may reboot, even inside a window.'),
  gates: list(displayName()).describe('Named holds, each lifted by clearGate.'),
  blockingPods: list(selectorSchema()).describe('Label selectors for pods whose node must wait for them to end.'),
  beforeRebootChecks: list(labelKey()).describe('Node annotations that must become "true" before the drain.'),
  afterRebootChecks: list(labelKey()).describe('Node annotations that must become "true" after the reboot.'),
  annotationPrefix: z
    .string()
    .max(254)
    .regex(new RegExp(`^${DNS_SUBDOMAIN}/$`), 'must be a DNS name and a slash, such as example.com/')
    .default('bootc.dev/')
    .describe('Goes before the node keys before-reboot, after-reboot, reboot-paused and reboot-needed.'),
  analysis: analysesSchema('Nodes').describe(
    'Prometheus queries, read during each soak and after each batch. A value out of bounds halts.',
  ),
  startupTaint: flag().default(false).describe('Update new nodes that carry the startup taint at once, then lift it.'),
  rebootOnRequest: flag().default(false).describe('Between rollouts, the controller reboots nodes that ask for it.'),
});

export type RolloutSpec = z.output<typeof rollout>;
export const rolloutSchema = (): z.ZodType<RolloutSpec> => rollout;
