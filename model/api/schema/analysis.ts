import { z } from 'zod';
import { MAX_QUERY_LENGTH } from '../limits.js';
import { decimal, displayName, httpUrl, seconds, secretFields, section, serverRule } from './fields.js';

/** `{{name}}` in a query. */
export const PLACEHOLDER = /\{\{\s*([^{}\s]*)\s*\}\}/g;

const BOUNDS_RULE = 'a query needs min, max or both, and min must not be above max';

function hasKnownPlaceholders(query: string): boolean {
  return [...query.matchAll(PLACEHOLDER)].every(([, name]) => name === 'updatedNodes' || name === 'pendingNodes');
}

/** Prometheus would refuse it too, but only after the first batch has rebooted. */
function hasPlainPunctuation(query: string): boolean {
  const code = query.replace(/"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|#.*/g, '');
  return !/[\u00A0\u2010-\u2015\u2018-\u201F\u2212]/.test(code);
}

const analysis = section({
  name: displayName().describe('What status calls the query.'),
  address: httpUrl().describe('The base URL of Prometheus.'),
  query: z
    .string()
    .min(1)
    .max(MAX_QUERY_LENGTH, { abort: true })
    .refine(hasKnownPlaceholders, 'may use only the placeholders {{updatedNodes}} and {{pendingNodes}}')
    .refine(hasPlainPunctuation, 'has a typographic dash, quote or space; type a plain one')
    .describe('PromQL. Inside double quotes, {{updatedNodes}} and {{pendingNodes}} match the names of those nodes.'),
  min: decimal().optional().describe('The lowest value that passes.'),
  max: decimal().optional().describe('The highest value that passes.'),
  intervalSeconds: seconds(1).default(30).describe('The time between readings.'),
  headersFrom: section(secretFields()).optional().describe('A Secret whose every key becomes a request header.'),
})
  .refine(({ min, max }) => (min ?? max) !== undefined && (min ?? -Infinity) <= (max ?? Infinity), {
    path: ['max'],
    error: BOUNDS_RULE,
  })
  .meta(
    serverRule('has(self.min) && has(self.max) ? self.min <= self.max : has(self.min) || has(self.max)', BOUNDS_RULE),
  );

export type AnalysisSpec = z.output<typeof analysis>;
export const analysisSchema = (): z.ZodType<AnalysisSpec> => analysis;
