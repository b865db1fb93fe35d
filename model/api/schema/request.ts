import { z } from 'zod';
import { describeProblems } from '../problems.js';
import { digestSchema } from './image.js';
import {
  forwardedRequestSchema,
  requestSpecSchema,
  type ForwardedRequest,
  type RequestSpec,
} from './rollout-request.js';
import type { Request, RequestName, Requests, RolloutOptions } from '../requests.js';
import { clip } from '../../text/text.js';

const text = z.string().transform((value) => clip(value, 200));
const name = z.string().min(1).max(253);
const digest = digestSchema();
const requestSpec = requestSpecSchema();
const forwardedRequest = forwardedRequestSchema();
export const attributionSchema = (): z.ZodObject<Record<'by' | 'reason', z.ZodOptional<typeof text>>, z.core.$strict> =>
  z.strictObject({ by: text.optional(), reason: text.optional() });
const attribution = attributionSchema();

const rollback = attribution.extend({ to: digest.optional() });

const requestSchemas: { [Name in RequestName]: z.ZodType<Requests[Name]> } = {
  pause: attribution,
  resume: attribution,
  rollback,
  retryNode: attribution.extend({ node: name }),
  skipNode: attribution.extend({ node: name }),
  clearGate: attribution.extend({ gate: name }),
  approve: attribution.extend({ batch: z.int().min(0).optional(), digest: digest.optional() }),
  expedite: attribution.extend({ until: z.iso.datetime({ offset: true }) }),
};

export const REQUEST_NAMES = Object.keys(requestSchemas) as RequestName[];

const resolvedImage = z.object({
  repository: z.string(),
  digest,
  architectures: z.record(name, digest).optional(),
  manifests: z.array(z.object({ architecture: name, variant: name, digest })).optional(),
});

const optionsSchema: z.ZodType<RolloutOptions> = attribution.extend({
  owner: z.literal('resource').optional(),
  clusterUid: name.optional(),
  needsApproval: z.boolean().optional(),
  catchUp: z.boolean().optional(),
  nextImage: resolvedImage.optional(),
  approvedImage: resolvedImage.optional(),
  heldBy: z.array(name).optional(),
  awaitsFleet: name.optional(),
  skip: z.array(name).optional(),
  paused: attribution.extend({ fleet: name.optional() }).optional(),
  rollback: rollback
    .extend({
      rejected: resolvedImage,
      changed: z.array(z.object({ previousImage: z.string().includes('@'), nodes: z.array(name) })),
      joiners: z.array(name).optional(),
    })
    .optional(),
  request: forwardedRequest.optional(),
  stallAfterSeconds: z.int().min(1).optional(),
  continueAsNewAfterEvents: z.int().min(1).optional(),
});

export type Parsed<T> = { ok: true; value: T } | { ok: false; problem: string };

export function parse<T>(schema: z.ZodType<T>, input: unknown): Parsed<T> {
  const result = schema.safeParse(input ?? {});
  if (result.success) return { ok: true, value: result.data };
  const problems = result.error.issues.map(({ path, message }) => ({ path: path.map(String), message }));
  return { ok: false, problem: clip(describeProblems(problems), 300) };
}

export function parseRequest(name: RequestName, payload: unknown): Parsed<Request> {
  const parsed = parse<Requests[RequestName]>(requestSchemas[name], payload);
  return parsed.ok ? { ok: true, value: { ...parsed.value, name } as Request } : parsed;
}

export function parseRequestSpec(input: unknown): Parsed<RequestSpec> {
  return parse(requestSpec, input);
}

export function parseForwardedRequest(input: unknown): Parsed<ForwardedRequest> {
  return parse(forwardedRequest, input);
}

export function parseOptions(input: unknown): Parsed<RolloutOptions> {
  return parse(optionsSchema, input);
}
