import { z } from 'zod';
import { MAX_HOOK_TIMEOUT_SECONDS, MAX_HOOKS, MAX_LIST_ITEMS } from '../limits.js';
import { displayName, distinctNames, httpUrl, integer, list, secretFields, section, serverRule } from './fields.js';

const URL_RULE = 'a hook needs exactly one of url and urlFrom';

const HOOK_TYPES = [
  'initialize-rollout',
  'pre-batch-rollout',
  'post-batch-rollout',
  'finalize-rollout',
  'pre-drain',
  'post-reboot',
  'event',
] as const;

export type HookType = (typeof HOOK_TYPES)[number];
export type HookSpec = z.output<ReturnType<typeof hookOf>>;

const hookOf = (types: readonly HookType[]) =>
  section({
    type: z.enum(types).describe('When the hook is called.'),
    name: displayName().describe('What status and the payload call the hook.'),
    url: httpUrl().optional().describe('The URL to call. It is stored in the history, so keep secrets out of it.'),
    urlFrom: section({ ...secretFields(), key: z.string().min(1).max(253).describe('The key that holds the URL.') })
      .optional()
      .describe('A Secret that holds the URL, in place of url.'),
    headersFrom: section(secretFields()).optional().describe('A Secret whose every key becomes a request header.'),
    method: z.enum(['GET', 'POST', 'PUT']).default('POST').describe('The HTTP method. The body is sent with each.'),
    expectedStatus: z
      .array(integer(200, 599))
      .min(1)
      .max(MAX_LIST_ITEMS)
      .optional()
      .describe('The statuses that pass. Unset accepts any 2xx.'),
    metadata: z.record(z.string(), z.string()).optional().describe('Text that is passed on in the payload.'),
    timeoutSeconds: integer(1, MAX_HOOK_TIMEOUT_SECONDS).default(10).describe('How long one call may take.'),
    onFailure: z
      .enum(['Retry', 'Halt'])
      .default('Retry')
      .describe('Retry holds the rollout and calls again until the hook passes. Halt halts the rollout.'),
  })
    .refine(({ url, urlFrom }) => (url === undefined) !== (urlFrom === undefined), { path: ['url'], error: URL_RULE })
    .meta(serverRule('has(self.url) != has(self.urlFrom)', URL_RULE));

function hooksOf(types: readonly HookType[]): z.ZodType<HookSpec[]> {
  return list(hookOf(types), MAX_HOOKS).check(distinctNames<HookSpec>(({ type, name }) => `${type}/${name}`));
}

export const batchHooksSchema = (): z.ZodType<HookSpec[]> => hooksOf(['pre-batch-rollout', 'post-batch-rollout']);
export const rolloutHooksSchema = (): z.ZodType<HookSpec[]> => hooksOf(HOOK_TYPES);
