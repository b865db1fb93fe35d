import { z } from 'zod';
import { MAX_PROMETHEUS_REPLY_BYTES, PROMETHEUS_TIMEOUT_MS } from '../../model/api/limits.js';
import type { AnalysisSpec } from '../../model/api/pool.js';
import { PLACEHOLDER } from '../../model/api/schema/analysis.js';
import { clip, messageOf } from '../../model/text/text.js';
import { HttpError, jsonOf, send, type HttpReply } from '../http.js';
import type { KubeClient } from '../kube/client.js';
import { readHeaders } from '../kube/secrets.js';
import { proxyFromEnv } from '../proxy.js';

export interface NodeGroups {
  updated: readonly string[];
  pending: readonly string[];
}

/** `value` is that of the series which came closest to a bound, or went furthest past it. */
export type Measurement =
  { kind: 'within'; value: number } | { kind: 'outside'; value: number } | { kind: 'unknown'; problem: string };

const MAX_QUOTED_LENGTH = 300;
/** The kinds of error that are about the query. A gateway's own errors may repeat our headers. */
const QUERY_ERRORS = ['bad_data', 'execution', 'timeout'] as const;

const sample = z.tuple([z.number(), z.string()]).transform(([, text]) => Number(text.replace('Inf', 'Infinity')));
const failure = z.object({ errorType: z.enum(QUERY_ERRORS), error: z.string() });
const success = z.object({
  status: z.literal('success'),
  data: z.unknown(),
  warnings: z.array(z.string()).nullish(),
  isPartial: z.boolean().nullish(),
});
const scalarOrVector = z.union([
  z.object({ resultType: z.literal('scalar'), result: sample }).transform(({ result }) => [result]),
  z
    .object({ result: z.array(z.object({ value: sample })) })
    .transform(({ result }) => result.map(({ value }) => value)),
]);

/** Takes one reading, and throws only when `signal` aborts. Every series must be within the bounds. */
export async function measure(
  kube: KubeClient,
  analysis: AnalysisSpec,
  nodes: NodeGroups,
  signal?: AbortSignal,
): Promise<Measurement> {
  const url = new URL(analysis.address);
  url.pathname = `${url.pathname.replace(/\/+$/, '')}/api/v1/query`;
  try {
    const headers = await readHeaders(kube, analysis.headersFrom);
    const reply = await send({
      url,
      // The names of thousands of nodes do not fit in a URL.
      method: 'POST',
      headers: { ...headers, 'content-type': 'application/x-www-form-urlencoded' },
      body: new URLSearchParams({ query: fillQuery(analysis.query, nodes) }).toString(),
      timeoutMs: PROMETHEUS_TIMEOUT_MS,
      maxReplyBytes: MAX_PROMETHEUS_REPLY_BYTES,
      proxy: proxyFromEnv(process.env),
      signal,
    });
    return measurementIn(reply, analysis);
  } catch (error) {
    signal?.throwIfAborted();
    return unknown(error instanceof HttpError ? `cannot query ${url.host}: ${error.message}` : messageOf(error));
  }
}

/** An empty expression would not do: it matches every series that lacks the label. */
const MATCHES_NOTHING = String.raw`[^\s\S]`;

/** Each placeholder becomes one group of a regular expression, for use inside a double-quoted PromQL string. */
function fillQuery(query: string, { updated, pending }: NodeGroups): string {
  return query.replace(PLACEHOLDER, (_, name: string) => {
    const nodes = name.startsWith('updated') ? updated : pending;
    const alternatives = nodes.map((node) => node.replace(/[\\.+*?()|[\]{}^$]/g, '\\$&')).join('|');
    return JSON.stringify(`(?:${alternatives || MATCHES_NOTHING})`).slice(1, -1);
  });
}

function measurementIn(reply: HttpReply, { min = -Infinity, max = Infinity }: AnalysisSpec): Measurement {
  const json = jsonOf(reply);
  const refusal = failure.safeParse(json).data;
  if (refusal) return unknown(`Prometheus refused the query: ${clip(refusal.error, MAX_QUOTED_LENGTH)}`);
  if (reply.status !== 200) return unknown(`Prometheus answered ${reply.status}`);
  const answer = success.safeParse(json).data;
  if (!answer) return unknown('the address did not answer as Prometheus does');
  const values = scalarOrVector.safeParse(answer.data).data;
  if (!values) return unknown('the query must return a number or an instant vector of numbers');
  if (values.length === 0) return unknown('the query returned no data');

  // JSON, and so a history, cannot hold an infinity.
  const numbers = values
    .filter((value) => !Number.isNaN(value))
    .map((value) => Math.max(-Number.MAX_VALUE, Math.min(value, Number.MAX_VALUE)));
  const margin = (value: number): number => Math.min(value - min, max - value);
  const [worst] = numbers.sort((a, b) => margin(a) - margin(b));
  if (worst !== undefined && margin(worst) < 0) return { kind: 'outside', value: worst };
  if (worst === undefined || numbers.length < values.length) return unknown('the query returned NaN');
  // VictoriaMetrics says so when a storage node did not answer.
  if (answer.isPartial) return unknown('the answer is partial, so some data is missing');
  // Thanos and remote reads warn when a store did not answer. Warnings that start with "PromQL" are advice.
  if (answer.warnings?.some((warning) => !warning.startsWith('PromQL'))) {
    return unknown('the answer came with a warning, so some data may be missing');
  }
  return { kind: 'within', value: worst };
}

function unknown(problem: string): Measurement {
  return { kind: 'unknown', problem };
}
