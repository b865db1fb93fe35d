/**
 * The kinds of field that our schemas are made of. Each takes the harmless spellings that people and tools write.
 *
 * Everything that `pool.ts` imports exports functions that make schemas, never a schema. Temporal freezes the
 * exports of a module that workflows share, and zod writes to a schema, and to its patterns, as it parses.
 */
import { z } from 'zod';
import { MAX_LIST_ITEMS, MAX_URL_LENGTH, MAX_WAIT_SECONDS } from '../limits.js';
import { explainUnknownKeys } from '../problems.js';

const MAX_INT32 = 2 ** 31 - 1;
const DNS_LABEL = '[a-z0-9](?:[-a-z0-9]*[a-z0-9])?';
export const DNS_SUBDOMAIN = String.raw`${DNS_LABEL}(?:\.${DNS_LABEL})*`;

export function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** A mapping that refuses unknown fields and reads null as absent. */
export function section<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodType<z.output<z.ZodObject<Shape, z.core.$strict>>> {
  const known = Object.keys(shape);
  const withoutNulls = (value: unknown): unknown =>
    isMapping(value)
      ? Object.fromEntries(Object.entries(value).filter(([key, field]) => field != null || !known.includes(key)))
      : value;
  const error: z.core.$ZodErrorMap = (issue) =>
    issue.code === 'unrecognized_keys' ? explainUnknownKeys(issue.keys, known) : undefined;
  return z.preprocess(withoutNulls, z.strictObject(shape, { error }));
}

export function list<Item>(item: z.ZodType<Item>, maxItems = MAX_LIST_ITEMS): z.ZodType<Item[]> {
  return z.array(item).max(maxItems).default([]);
}

/** For `.meta()`: a check in CEL, which the API server makes when the resource is applied. */
export function serverRule(rule: string, message: string): Record<string, unknown> {
  return { 'x-kubernetes-validations': [{ rule, message }] };
}

function unquoteNumber(value: unknown): unknown {
  return typeof value === 'string' && /^-?\d+(\.\d+)?(e[-+]?\d+)?$/i.test(value.trim()) ? Number(value) : value;
}

/** kubectl reads YAML 1.1, where `yes` and `on` are booleans too. */
function unquoteBoolean(value: unknown): unknown {
  if (typeof value !== 'string') return value;
  if (/^(true|yes|on)$/i.test(value)) return true;
  return /^(false|no|off)$/i.test(value) ? false : value;
}

export const flag = (): z.ZodType<boolean> => z.preprocess(unquoteBoolean, z.boolean());
export const decimal = (): z.ZodType<number> => z.preprocess(unquoteNumber, z.number());

export function integer(min: number, max = MAX_INT32): z.ZodType<number> {
  return z.preprocess(unquoteNumber, z.number().int({ abort: true }).min(min).max(max));
}

export function seconds(min: number): z.ZodType<number> {
  return integer(min, MAX_WAIT_SECONDS);
}

/** A count or a percentage. */
export function amount(min: 0 | 1): z.ZodType<number | string> {
  const error = `must be a whole number of at least ${min}, or a percentage from ${min}% to 100%`;
  const percentage = `0*(?:100|[1-9][0-9]${min === 0 ? '?|0' : '?'})%`;
  const either = z.union(
    [
      z.number().int({ error, abort: true }).min(min, error).max(MAX_INT32, error),
      // A quoted count has become a number by now, but the API server sees it as it was written.
      z.string().regex(new RegExp(`^(?:${percentage}|${min === 0 ? '[0-9]+' : '0*[1-9][0-9]*'})$`), error),
    ],
    { error },
  );
  return z.preprocess(unquoteNumber, either);
}

export function objectName(maxLength = 253): z.ZodString {
  const error = 'must be lower-case letters, digits, "-" and ".", starting and ending with a letter or digit';
  return z
    .string()
    .max(maxLength)
    .regex(new RegExp(`^${DNS_SUBDOMAIN}$`), error);
}

/** What a user calls a hook, a gate or a query. */
export const displayName = (): z.ZodString =>
  z
    .string()
    .max(128)
    // eslint-disable-next-line no-control-regex -- control characters are what it keeps out
    .regex(/^[^\x00-\x1f\x7f]+$/, 'must be one line of text, and not empty');

export const secretFields = (): { name: z.ZodString; namespace: z.ZodString } => ({
  name: objectName().describe('Name of the Secret.'),
  namespace: objectName(63).describe('Namespace of the Secret.'),
});

export const httpUrl = (): z.ZodString =>
  z
    .string()
    .max(MAX_URL_LENGTH)
    .regex(/^https?:\/\/\S+$/, { error: 'must be a URL that starts with http:// or https://', abort: true })
    .refine((url) => URL.canParse(url), { error: 'is not a valid URL', abort: true })
    .refine((url) => {
      const { username, password } = new URL(url);
      return username === '' && password === '';
    }, 'must not hold a user name or password; put an Authorization header in a Secret and name it in headersFrom');

/** A check for a list: no two items may have the same identity. */
export function distinctNames<Item>(identityOf: (item: Item) => string): z.core.$ZodCheck<Item[]> {
  return z.superRefine((items: Item[], context) => {
    const identities = items.map(identityOf);
    identities.forEach((identity, index) => {
      if (identities.indexOf(identity) === index) return;
      context.addIssue({ code: 'custom', path: [index, 'name'], message: 'is already used earlier in this list' });
    });
  });
}
