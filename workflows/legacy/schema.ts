/** What 0.1.0 accepted, and its defaults. Both decide which commands a run recorded. The messages do not. */
import { z } from 'zod';
import type { Pool } from '../../model/api/pool.js';
import { describeProblems } from '../../model/api/problems.js';
import type { Request, RequestName, RolloutOptions } from '../../model/api/requests.js';
import { clip } from '../../model/text/text.js';

const isMapping = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function section<Shape extends z.ZodRawShape>(shape: Shape) {
  const isKept = ([key, field]: [string, unknown]): boolean => field != null || !Object.hasOwn(shape, key);
  const withoutNulls = (value: unknown): unknown =>
    isMapping(value) ? Object.fromEntries(Object.entries(value).filter(isKept)) : value;
  return z.preprocess(withoutNulls, z.strictObject(shape));
}

const asNumber = (value: unknown): unknown =>
  typeof value === 'string' && /^-?\d+(\.\d+)?(e[-+]?\d+)?$/i.test(value.trim()) ? Number(value) : value;
const asBoolean = (value: unknown): unknown =>
  typeof value === 'string' && /^(true|yes|on|false|no|off)$/i.test(value) ? /^(true|yes|on)$/i.test(value) : value;
const areDistinct = (names: string[]): boolean => new Set(names).size === names.length;

const DNS = String.raw`[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*`;
const NAME = '[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?';
const matching = (pattern: string) => z.string().regex(new RegExp(`^(?:${pattern})$`));
const list = <Item>(item: z.ZodType<Item>, max = 64) => z.array(item).max(max).default([]);
const flag = (byDefault: boolean) => z.preprocess(asBoolean, z.boolean()).default(byDefault);
const integer = (min: number, max = 2 ** 31 - 1) => z.preprocess(asNumber, z.int().min(min).max(max));
const seconds = (min: number, byDefault: number) => integer(min, 21 * 24 * 3600).default(byDefault);
const decimal = z.preprocess(asNumber, z.number()).optional();
const amount = (min: 0 | 1) => z.union([integer(min), matching(`0*(?:100|[1-9][0-9]?${min ? '' : '|0'})%`)]);
const choice = (byDefault: string, ...others: string[]) => z.enum([byDefault, ...others]).default(byDefault);
const displayName = matching(String.raw`[^\x00-\x1f\x7f]+`).max(128);
const secret = { name: matching(DNS).max(253), namespace: matching(DNS).max(63) };
const url = matching(String.raw`https?://\S+`)
  .max(2048)
  .refine((text) => URL.canParse(text) && !new URL(text).username && !new URL(text).password);

const labelKey = matching(`(?:${DNS}/)?${NAME}`).refine((key) => key.indexOf('/') <= 253);
const labelValue = matching(`${NAME}|`);
const requirement = section({
  key: labelKey,
  operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
  values: z.array(labelValue).max(10_000).optional(),
}).refine(({ operator, values = [] }) => operator.endsWith('In') === values.length > 0);
const isBlank = (parts: unknown[]): boolean => parts.length > 0 && parts.every((part) => part === null);
const selector = z.preprocess(
  (value) => (isMapping(value) && isBlank(Object.values(value)) ? 'blank' : value),
  section({
    matchLabels: z.record(labelKey, labelValue).optional(),
    matchExpressions: z.array(requirement).max(64).optional(),
  }),
);

function hooks(...types: string[]) {
  const hook = section({
    type: z.enum(['pre-batch-rollout', 'post-batch-rollout', ...types]),
    name: displayName,
    url: url.optional(),
    urlFrom: section({ ...secret, key: z.string().min(1).max(253) }).optional(),
    headersFrom: section(secret).optional(),
    method: choice('POST', 'GET', 'PUT'),
    expectedStatus: z.array(integer(200, 599)).min(1).max(64).optional(),
    metadata: z.record(z.string(), z.string()).optional(),
    timeoutSeconds: integer(1, 300).default(10),
    onFailure: choice('Retry', 'Halt'),
  }).refine((each) => (each.url === undefined) !== (each.urlFrom === undefined));
  return list(hook, 32).refine((all) => areDistinct(all.map(({ type, name }) => `${type}/${name}`)));
}

function isTimeZone(timeZone: string): boolean {
  try {
    return /^[A-Za-z]/.test(timeZone) && Boolean(new Intl.DateTimeFormat('en-US', { timeZone }));
  } catch {
    return false;
  }
}

const UNIT_MS: Record<string, number> = { ns: 1e-6, us: 1e-3, µs: 1e-3, μs: 1e-3, ms: 1, s: 1e3, m: 60e3, h: 3600e3 };
const TERM = String.raw`(\d+(?:\.\d*)?|\.\d+)(${Object.keys(UNIT_MS).join('|')})`;
const window = section({
  start: z.string().regex(/^(?:(?:mon|tue|wed|thu|fri|sat|sun) +)?(?:[01]?[0-9]|2[0-3]):[0-5][0-9]$/i),
  length: matching(`(?:${TERM})+`),
  timeZone: z.string().refine(isTimeZone).default('UTC'),
}).refine(({ start, length }) => {
  const terms = [...length.matchAll(new RegExp(TERM, 'g'))];
  const ms = Math.round(terms.reduce((sum, [, count, unit = '']) => sum + Number(count) * (UNIT_MS[unit] ?? 0), 0));
  return ms > 0 && ms < (start.includes(' ') ? 168 : 24) * 3600e3;
});
const instant = z.iso.datetime({ offset: true });
const freeze = section({ from: instant, to: instant }).refine(({ from, to }) => Date.parse(from) < Date.parse(to));

const isQuery = (query: string): boolean =>
  !/\{\{\s*(?!(?:updated|pending)Nodes\s*\}\})(?!\s)[^{}\s]*\s*\}\}/.test(query) &&
  !/[\u00A0\u2010-\u2015\u2018-\u201F\u2212]/.test(
    query.replace(/"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|#.*/g, ''),
  );
const analysis = section({
  name: displayName,
  address: url,
  query: z.string().min(1).max(8192).refine(isQuery),
  min: decimal,
  max: decimal,
  intervalSeconds: seconds(1, 30),
  headersFrom: section(secret).optional(),
}).refine(({ min, max }) => (min ?? max) !== undefined && (min ?? -Infinity) <= (max ?? Infinity));

const batch = section({ size: amount(1).optional(), soakSeconds: seconds(0, 0), hooks: hooks() });
const rollout = section({
  maxUnavailable: amount(0).default(1),
  countAsUnavailable: z
    .array(z.enum(['NotReady', 'Cordoned']))
    .max(2)
    .default(['NotReady']),
  maxStaging: amount(1).default(50),
  paused: flag(false),
  drainTimeoutSeconds: seconds(0, 0),
  stageTimeoutSeconds: seconds(1, 3600),
  rebootTimeoutSeconds: seconds(1, 1800),
  checkTimeoutSeconds: seconds(1, 600),
  minReadySeconds: seconds(0, 0),
  haltAfterFailures: integer(1).default(2),
  onFailure: choice('Halt', 'Rollback'),
  order: choice('Fastest', 'Name', 'OrderedReady'),
  topologyKey: matching(`(?:${DNS}/)?${NAME}|`).default('topology.kubernetes.io/zone'),
  drain: section({
    force: flag(true),
    deleteEmptyDirData: flag(true),
    waitForVolumeDetachSeconds: seconds(0, 120),
    skipPods: list(selector),
  }).prefault({}),
  batches: list(batch, 100).refine((all) => all.slice(0, -1).every(({ size }) => size !== undefined)),
  batchPartition: integer(0).optional(),
  hooks: hooks('initialize-rollout', 'finalize-rollout', 'pre-drain', 'post-reboot', 'event'),
  windows: list(window),
  freezes: list(freeze),
  gates: list(displayName),
  blockingPods: list(selector),
  beforeRebootChecks: list(labelKey),
  afterRebootChecks: list(labelKey),
  annotationPrefix: matching(`${DNS}/`).max(254).default('bootc.dev/'),
  analysis: list(analysis).refine((all) => areDistinct(all.map(({ name }) => name))),
  startupTaint: flag(false),
  rebootOnRequest: flag(false),
});

const HOST_LABEL = '[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?';
const PATH_PART = String.raw`[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*`;
const REFERENCE = new RegExp(
  String.raw`^((?:${HOST_LABEL}(?:\.${HOST_LABEL})*|\[[0-9a-fA-F:]+\])(?::\d+)?)/(${PATH_PART}(?:/${PATH_PART})*)` +
    String.raw`(?::\w[\w.-]{0,127})?(?:@(?:sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}))?$`,
);

function isFullReference(text: string): boolean {
  const [, registry = '', path = ''] = REFERENCE.exec(text) ?? [];
  const isShort = registry === 'index.docker.io' || (registry === 'docker.io' && !path.includes('/'));
  return /^localhost$|[.:A-Z]/.test(registry) && !isShort && path.length <= 255;
}

const manifest = section({
  apiVersion: z.literal('node.bootc.dev/v1alpha1'),
  kind: z.literal('BootcNodePool'),
  metadata: z.object({ name: matching(DNS).max(63) }),
  spec: section({
    nodeSelector: selector,
    image: section({
      ref: z
        .string()
        .max(1024)
        .transform((text) => text.trim().replace(/^docker:\/\//, ''))
        .refine(isFullReference),
      updatePolicy: choice('Automatic', 'Manual'),
      requireSignature: flag(false),
    }),
    pullSecretRef: section(secret).optional(),
    disruption: section({ rebootPolicy: choice('RebootOnly', 'AllowSoftReboot') }).prefault({}),
    dependsOn: list(matching(DNS).max(63)),
    reboot: section({ id: displayName, onlyRequested: flag(false), keepImage: flag(false) }).optional(),
    rollout: rollout.prefault({}),
  }),
  status: z.unknown().optional(),
}).refine(({ metadata, spec }) => !spec.dependsOn.includes(metadata.name));

function sizeOf(value: unknown, depth = 0): number {
  if (typeof value !== 'object' || value === null) return 4 + (typeof value === 'string' ? value.length : 0);
  if (depth >= 32 || Object.hasOwn(value, '__proto__')) return Infinity;
  const sizes = Object.entries(value).map(
    ([key, child]) => (Array.isArray(value) ? 0 : key.length) + sizeOf(child, depth + 1),
  );
  return sizes.reduce((sum, size) => sum + size, 4);
}

export function parsePool(input: unknown): Pool | undefined {
  const { data } = manifest.safeParse(input);
  if (!data || Math.max(sizeOf((input as Pool).spec), sizeOf(data.spec)) > 128 * 1024) return undefined;
  const { apiVersion, kind, metadata, spec } = data;
  return { apiVersion, kind, metadata, spec } as Pool;
}

const text = z.string().transform((value) => clip(value, 200));
const name = z.string().min(1).max(253);
const digest = z.string().regex(/^sha\d{3}:[0-9a-f]{64,128}$/, 'must be a digest such as sha256:…');
const attribution = z.strictObject({ by: text.optional(), reason: text.optional() });
const requests = {
  pause: attribution,
  resume: attribution,
  rollback: attribution,
  retryNode: attribution.extend({ node: name }),
  skipNode: attribution.extend({ node: name }),
  clearGate: attribution.extend({ gate: name }),
  approve: attribution.extend({ batch: z.int().min(0).optional(), digest: digest.optional() }),
  expedite: attribution.extend({ until: instant }),
};

export const REQUEST_NAMES = Object.keys(requests) as (keyof typeof requests)[];

export function parseRequest(
  name: keyof typeof requests & RequestName,
  payload: unknown,
): { ok: true; value: Request } | { ok: false; problem: string } {
  const { data, error } = requests[name].safeParse(payload ?? {});
  if (!error) return { ok: true, value: { ...data, name } as Request };
  const problems = error.issues.map(({ path, message }) => ({ path: path.map(String), message }));
  return { ok: false, problem: clip(describeProblems(problems), 300) };
}

const image = z.object({ repository: z.string(), digest, architectures: z.record(name, digest).optional() });
const changed = z.array(z.object({ previousImage: z.string().includes('@'), nodes: z.array(name) }));
const options = z.strictObject({
  owner: z.literal('resource').optional(),
  needsApproval: z.boolean().optional(),
  catchUp: z.boolean().optional(),
  nextImage: image.optional(),
  approvedImage: image.optional(),
  heldBy: z.array(name).optional(),
  skip: z.array(name).optional(),
  paused: attribution.optional(),
  rollback: attribution.extend({ rejected: image, changed }).optional(),
  stallAfterSeconds: z.int().min(1).optional(),
  continueAsNewAfterEvents: z.int().min(1).optional(),
});

export const parseOptions = (input: unknown): RolloutOptions | undefined => options.safeParse(input ?? {}).data;
