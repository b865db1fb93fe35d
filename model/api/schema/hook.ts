import { z } from 'zod';
import { MAX_HOOK_TIMEOUT_SECONDS, MAX_HOOKS, MAX_LIST_ITEMS, MAX_PRE_REBOOT_TIMEOUT_SECONDS } from '../limits.js';
import {
  displayName,
  distinctNames,
  flag,
  httpUrl,
  integer,
  list,
  objectName,
  seconds,
  secretFields,
  section,
} from './fields.js';

const HTTP_TIMEOUT_SECONDS = 10;
const JOB_TIMEOUT_SECONDS = 3600;

const HOOK_TYPES = [
  'initialize-rollout',
  'pre-batch-rollout',
  'post-batch-rollout',
  'finalize-rollout',
  'pre-drain',
  'pre-reboot',
  'post-reboot',
  'release',
  'event',
] as const;

export type HookType = (typeof HOOK_TYPES)[number];
export type HookSpec = z.output<ReturnType<typeof hookOf>>;
type HookFields = z.output<ReturnType<typeof fieldsOf>>;

export function isNodeHook({ type }: { type: string }): boolean {
  return type === 'pre-drain' || type === 'pre-reboot' || type === 'post-reboot' || type === 'release';
}

const job = section({
  namespace: objectName(63).describe('Namespace of the CronJob, and of its Jobs.'),
  cronJob: objectName(52).describe('A suspended CronJob, whose jobTemplate is run.'),
  onNode: flag().default(false).describe('Run it on the node that the hook is about, although that is cordoned.'),
});

const fieldsOf = (types: readonly HookType[]) =>
  section({
    type: z.enum(types).describe('When the hook is called.'),
    name: displayName().describe('What status and the payload call the hook.'),
    url: httpUrl().optional().describe('The URL to call. It is stored in the history, so keep secrets out of it.'),
    urlFrom: section({ ...secretFields(), key: z.string().min(1).max(253).describe('The key that holds the URL.') })
      .optional()
      .describe('A Secret that holds the URL, in place of url.'),
    job: job.optional().describe('A Job to run, in place of url. The hook passes when the Job is complete.'),
    headersFrom: section(secretFields()).optional().describe('A Secret whose every key becomes a request header.'),
    method: z.enum(['GET', 'POST', 'PUT']).default('POST').describe('The HTTP method. The body is sent with each.'),
    expectedStatus: z
      .array(integer(200, 599))
      .min(1)
      .max(MAX_LIST_ITEMS)
      .optional()
      .describe('The statuses that pass. Unset accepts any 2xx.'),
    metadata: z.record(z.string(), z.string()).optional().describe('Text that is passed on in the payload.'),
    timeoutSeconds: seconds(1)
      .optional()
      .describe(
        `How long one call may take. The default is ${HTTP_TIMEOUT_SECONDS}, or ${JOB_TIMEOUT_SECONDS} for a Job.`,
      ),
    onFailure: z
      .enum(['Retry', 'Halt'])
      .default('Retry')
      .describe('Retry holds the rollout and calls again until the hook passes. Halt halts the rollout.'),
  });

/** Each rule as the API server checks it, and as we do. */
const RULES: { field: keyof HookFields; message: string; rule: string; holds: (hook: HookFields) => boolean }[] = [
  {
    field: 'url',
    message: 'a hook needs exactly one of url, urlFrom and job',
    rule: '(has(self.url) ? 1 : 0) + (has(self.urlFrom) ? 1 : 0) + (has(self.job) ? 1 : 0) == 1',
    holds: ({ url, urlFrom, job }) => [url, urlFrom, job].filter((each) => each !== undefined).length === 1,
  },
  {
    field: 'job',
    message: 'a pre-reboot hook cannot be a Job, because its answer must be less than a minute old',
    rule: "!has(self.job) || self.type != 'pre-reboot'",
    holds: ({ job, type }) => !job || type !== 'pre-reboot',
  },
  {
    field: 'job',
    message: 'a Job takes neither headersFrom nor expectedStatus',
    rule: '!has(self.job) || !(has(self.headersFrom) || has(self.expectedStatus))',
    holds: ({ job, headersFrom, expectedStatus }) => !job || !(headersFrom ?? expectedStatus),
  },
  {
    field: 'job',
    message: 'onNode is only for pre-drain, post-reboot and release hooks',
    rule: "!has(self.job) || !has(self.job.onNode) || !self.job.onNode || self.type in ['pre-drain', 'post-reboot', 'release']",
    holds: (hook) => !hook.job?.onNode || isNodeHook(hook),
  },
  {
    field: 'timeoutSeconds',
    message: `must be at most ${MAX_HOOK_TIMEOUT_SECONDS} for a URL, and ${MAX_PRE_REBOOT_TIMEOUT_SECONDS} for a pre-reboot hook`,
    rule: `has(self.job) || !has(self.timeoutSeconds) || self.timeoutSeconds <= (self.type == 'pre-reboot' ? ${MAX_PRE_REBOOT_TIMEOUT_SECONDS} : ${MAX_HOOK_TIMEOUT_SECONDS})`,
    holds: ({ job, type, timeoutSeconds = 0 }) =>
      !!job || timeoutSeconds <= (type === 'pre-reboot' ? MAX_PRE_REBOOT_TIMEOUT_SECONDS : MAX_HOOK_TIMEOUT_SECONDS),
  },
];

const hookOf = (types: readonly HookType[]) =>
  fieldsOf(types)
    .superRefine((hook, context) => {
      for (const { field, message, holds } of RULES)
        if (!holds(hook)) context.addIssue({ code: 'custom', path: [field], message });
    })
    .meta({ 'x-kubernetes-validations': RULES.map(({ rule, message }) => ({ rule, message })) })
    .transform((hook) => ({
      ...hook,
      timeoutSeconds: hook.timeoutSeconds ?? (hook.job ? JOB_TIMEOUT_SECONDS : HTTP_TIMEOUT_SECONDS),
    }));

function hooksOf(types: readonly HookType[]): z.ZodType<HookSpec[]> {
  return list(hookOf(types), MAX_HOOKS).check(distinctNames<HookSpec>(({ type, name }) => `${type}/${name}`));
}

export const batchHooksSchema = (): z.ZodType<HookSpec[]> => hooksOf(['pre-batch-rollout', 'post-batch-rollout']);
export const fleetHooksSchema = (): z.ZodType<HookSpec[]> =>
  hooksOf(HOOK_TYPES.filter((type) => !isNodeHook({ type })));
export const rolloutHooksSchema = (): z.ZodType<HookSpec[]> => hooksOf(HOOK_TYPES);
