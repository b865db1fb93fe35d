/** The kind BootcRolloutRequest. Workflows load this file, so it exports no schema: see `fields.ts`. */
import { z } from 'zod';
import { displayName, objectName, serverRule } from './fields.js';
import { digestSchema } from './image.js';

/** Each is also the RBAC verb that its author needs on the pool. */
const ACTIONS = [
  'pause',
  'resume',
  'approve',
  'retry',
  'skip',
  'clear-gate',
  'expedite',
  'rollback',
  'abort',
  'promote',
] as const;
export type RequestAction = (typeof ACTIONS)[number];

interface FieldRule {
  requiredBy: RequestAction[];
  /** Unset if every action takes it. */
  takenBy?: RequestAction[];
}

const FIELD_RULES: Record<string, FieldRule> = {
  digest: { requiredBy: ['approve', 'expedite', 'promote'] },
  batch: { requiredBy: [], takenBy: ['approve'] },
  node: { requiredBy: [], takenBy: ['retry', 'skip'] },
  cluster: { requiredBy: [], takenBy: ['retry', 'skip'] },
  gate: { requiredBy: ['clear-gate'], takenBy: ['clear-gate'] },
  until: { requiredBy: ['expedite'], takenBy: ['expedite'] },
  stageOnly: { requiredBy: [], takenBy: ['promote'] },
  fromFleet: { requiredBy: [], takenBy: ['promote', 'pause', 'resume', 'rollback'] },
};

function serverRules(): Record<string, unknown> {
  const isOneOf = (actions: RequestAction[]): string => `self.action in ${JSON.stringify(actions)}`;
  const forFields = Object.entries(FIELD_RULES).flatMap(([field, { requiredBy, takenBy }]) => [
    requiredBy.length > 0 && {
      rule: `has(self.${field}) || !(${isOneOf(requiredBy)})`,
      message: `${field} is required for ${requiredBy.join(', ')}`,
    },
    takenBy && {
      rule: `!has(self.${field}) || ${isOneOf(takenBy)}`,
      message: `${field} is only for ${takenBy.join(', ')}`,
    },
  ]);
  const rules = [
    { rule: 'self == oldSelf', message: 'a request cannot be changed; create another' },
    { rule: 'has(self.pool) != has(self.fleet)', message: 'name either a pool or a fleet' },
    { rule: '!has(self.cluster) || has(self.fleet)', message: 'cluster is only for a fleet' },
    { rule: '!has(self.fromFleet) || has(self.pool)', message: 'fromFleet is only for a pool' },
    { rule: 'self.action != "skip" || has(self.node) || has(self.cluster)', message: 'skip needs a node or a cluster' },
  ];
  return { 'x-kubernetes-validations': [...rules, ...forFields.filter(Boolean)] };
}

export interface RequestSpec {
  pool?: string;
  fleet?: string;
  action: RequestAction;
  by: string;
  reason?: string;
  digest?: string;
  batch?: number;
  node?: string;
  cluster?: string;
  gate?: string;
  until?: string;
  stageOnly?: boolean;
  fromFleet?: string;
}

const time = (): z.ZodISODateTime => z.iso.datetime({ offset: true });

export const requestSpecSchema = (): z.ZodType<RequestSpec> =>
  z
    .object({
      pool: objectName().optional().describe('The BootcNodePool to act on.'),
      fleet: objectName().optional().describe('The BootcFleet to act on, in place of a pool.'),
      action: z.enum(ACTIONS).describe('What to do.'),
      by: z.string().min(1).max(512).describe('Who asks: the user name that `kubectl auth whoami` shows.'),
      reason: z.string().max(1024).optional().describe('Why, for the record.'),
      digest: digestSchema()
        .max(135)
        .optional()
        .describe('Act only if this is the image: in a rollback, the one to reject. pause and abort ignore it.'),
      batch: z.int().min(0).optional().describe('For approve: every batch up to this one, counted from 0.'),
      node: objectName().optional().describe('For skip and retry. Without it, retry restarts a stopped pool.'),
      cluster: objectName().optional().describe('For skip and retry in a fleet.'),
      gate: displayName().optional().describe('For clear-gate.'),
      until: time().optional().describe('For expedite: when windows, freezes and soaks apply again.'),
      stageOnly: z.boolean().optional().describe('For promote: stage the image, and reboot nothing.'),
      fromFleet: objectName().optional().describe("Set by a fleet's hub. The pool must follow that fleet."),
    })
    .meta(serverRules())
    .describe('One action. It cannot be changed.');

export interface RequestStatus {
  result?: 'Accepted' | 'Refused';
  message?: string;
  verified?: boolean;
  answeredAt?: string;
  rolloutId?: string;
  claim?: { via: 'Signal' | 'Start' | 'PoolStatus'; at: string; position?: string };
}

export const requestStatusSchema = (): z.ZodType<RequestStatus> =>
  z
    .object({
      result: z.enum(['Accepted', 'Refused']).optional().describe('Unset until the request is answered.'),
      message: z.string().optional().describe('What came of it.'),
      verified: z.boolean().optional().describe('Whether the admission policy checked spec.by, and that right.'),
      answeredAt: time().optional().describe('When the answer was written.'),
      rolloutId: z.string().optional().describe('The rollout that answered, as the run ID of its first run.'),
      claim: z
        .object({
          via: z.enum(['Signal', 'Start', 'PoolStatus']).describe('How the request is carried out.'),
          at: time().describe('When that was decided.'),
          position: z.string().optional().describe("The pool's latest run then, or for PoolStatus its seenUntil."),
        })
        .optional()
        .describe('Written before the controller acts, so that a repeat cannot reach a later rollout.'),
    })
    .meta(serverRule('!has(oldSelf.result) || self == oldSelf', 'an answer cannot be changed'))
    .describe('The answer. The controller writes it.');

/** A BootcRolloutRequest as the controller hands it to a rollout. */
export interface ForwardedRequest {
  uid: string;
  name: string;
  verified: boolean;
  claimedAt: string;
  spec: RequestSpec;
  /** What `spec.digest` is compared with in a reboot, which has no image of its own. */
  poolDigest?: string;
}

export const forwardedRequestSchema = (): z.ZodType<ForwardedRequest> =>
  z.object({
    uid: z.guid(),
    name: z.string().max(253),
    verified: z.boolean(),
    claimedAt: time(),
    spec: requestSpecSchema(),
    poolDigest: digestSchema().optional(),
  });
