import { createReadStream } from 'node:fs';
import { getStreamAsBuffer } from 'get-stream';
import iconv from 'iconv-lite';
import { chardet } from 'jschardet';
import { blankJsonComments } from '../model/api/json-comments.js';
import { MAX_YAML_DOCUMENTS, MAX_POOL_FILE_BYTES, MIB } from '../model/api/limits.js';
import { API_GROUP, BUDGET_KIND, FLEET_KIND, POOL_KIND } from '../model/api/names.js';
import { parseFleet, type Fleet } from '../model/api/schema/fleet.js';
import { parsePool, type ParsedPool } from '../model/api/schema/pool.js';
import type { Pool } from '../model/api/pool.js';
import { describeProblem, linesOf, type Problem } from '../model/api/problems.js';
import { parseBudget } from '../model/api/schema/disruption-budget.js';
import { isMapping } from '../model/api/schema/fields.js';
import { messageOf } from '../model/text/text.js';
import { parseYamlDocuments, YamlError, type YamlDocument } from '../model/api/yaml-documents.js';

/** The message has one line for each problem, as `file:line: field: problem`. */
class PoolFileError extends Error {
  override readonly name = 'PoolFileError';
}

const READ_FAILURES: Record<string, string> = {
  ENOENT: 'no such file',
  EISDIR: 'is a folder, not a file',
  EACCES: 'permission denied',
  MaxBufferError: `is larger than the limit of ${MAX_POOL_FILE_BYTES / MIB} MiB`,
};

/** A guess among the legacy encodings could silently change a value, so only these are considered. */
const ENCODINGS = { includeEncodings: ['utf-8', 'utf-16', 'utf-16-le', 'utf-16-be'], noMatchEncoding: 'utf-8' };

/** Every pool in a YAML or JSON file, or in standard input for `-`. One bad pool refuses them all. */
export async function readPoolFiles(path: string): Promise<Pool[]> {
  return poolsAmong(await readManifests(path), path);
}

export interface Manifests {
  pools: Pool[];
  fleets: Fleet[];
  /** The names of budgets, and of pools that follow a fleet. Both work only as resources. */
  budgets: string[];
  fleetPools: string[];
}

export function poolsAmong({ pools, fleetPools }: Manifests, path: string): Pool[] {
  if (pools.length > 0) return pools;
  const problem = fleetPools[0]
    ? `pool ${fleetPools[0]} follows a fleet, so it works only with kubectl apply`
    : `holds no ${POOL_KIND}`;
  throw new PoolFileError(`${nameOf(path)}: ${problem}`);
}

const nameOf = (path: string): string => (path === '-' ? 'standard input' : path);

/** The same with its fleets and budgets, which are checked too. */
export async function readManifests(path: string): Promise<Manifests> {
  const name = nameOf(path);
  let documents: YamlDocument[];
  try {
    const stream = path === '-' ? process.stdin : createReadStream(path);
    const bytes = await getStreamAsBuffer(stream, { maxBuffer: MAX_POOL_FILE_BYTES });
    documents = parseYamlDocuments(separateJsonDocuments(blankJsonComments(decode(bytes)))).flatMap(itemsOf);
    if (documents.length > MAX_YAML_DOCUMENTS)
      throw new Error(`has more than the limit of ${MAX_YAML_DOCUMENTS} documents`);
  } catch (error) {
    if (error instanceof YamlError) throw new PoolFileError(`${name}:${error.line}: ${error.message}`);
    const { code, name: type } = error as NodeJS.ErrnoException;
    throw new PoolFileError(`${name}: ${READ_FAILURES[code ?? type] ?? messageOf(error)}`);
  }
  return manifestsIn(
    documents.filter(({ value }) => value !== null && !isAnotherKind(value)),
    name,
  );
}

function manifestsIn(manifests: readonly YamlDocument[], name: string): Manifests {
  const [budgets, fleetPools]: [string[], string[]] = [[], []];
  const fleets = new Map<string, Fleet>();
  const pools = new Map<string, Pool>();
  const errors: { line: number; text: string }[] = [];
  for (const manifest of manifests) {
    const addError = (problem: Problem): void =>
      void errors.push({ line: manifest.lineOf(problem.path), text: describeProblem(problem) });
    if (isMapping(manifest.value) && manifest.value.kind === BUDGET_KIND) {
      const budget = parseBudget(manifest.value);
      if (Array.isArray(budget)) budget.forEach(addError);
      else budgets.push(budget.metadata.name);
      continue;
    }
    const add = <Item extends Pool | Fleet>(items: Map<string, Item>, item: Item, noun: string): void => {
      if (JSON.stringify(item).includes('\uFFFD')) {
        addError({ path: [], message: `this ${noun} holds bytes that are not text; save the file as UTF-8` });
      } else if (items.has(item.metadata.name)) {
        addError({ path: ['metadata', 'name'], message: `an earlier ${noun} in this file has the same name` });
      } else items.set(item.metadata.name, item);
    };
    const isFleet = isMapping(manifest.value) && manifest.value.kind === FLEET_KIND;
    const parsed: ReturnType<typeof parseFleet> | ParsedPool = isFleet
      ? parseFleet(manifest.value)
      : parsePool(manifest.value);
    if ('awaitsFleet' in parsed) fleetPools.push((manifest.value as Pool).metadata.name);
    else if (!parsed.ok) parsed.problems.forEach(addError);
    else if ('pool' in parsed) add(pools, parsed.pool, 'pool');
    else add(fleets, parsed.fleet, 'fleet');
  }
  if (errors.length > 0) {
    const lines = errors.sort((a, b) => a.line - b.line).map(({ line, text }) => `${name}:${line}: ${text}`);
    throw new PoolFileError(linesOf(lines));
  }
  if (pools.size + fleets.size + budgets.length + fleetPools.length === 0)
    throw new PoolFileError(`${name}: holds no ${POOL_KIND}`);
  return { pools: [...pools.values()], fleets: [...fleets.values()], budgets, fleetPools };
}

/** The members of an array or of a Kubernetes list, else the document itself. */
function itemsOf(document: YamlDocument): YamlDocument[] {
  const { value } = document;
  const isList = isMapping(value) && typeof value.kind === 'string' && value.kind.endsWith('List');
  const [items, prefix] = isList ? [value.items, ['items']] : [value, []];
  if (!Array.isArray(items)) return [document];
  return items.map((item: unknown, index) => ({
    value: item,
    lineOf: (path) => document.lineOf([...prefix, index, ...path]),
  }));
}

/** A pool with a misspelt `kind` or `apiVersion` must be refused, not skipped. */
function isAnotherKind(value: unknown): boolean {
  if (!isMapping(value)) return false;
  const { kind, apiVersion } = value;
  if (typeof kind !== 'string' || typeof apiVersion !== 'string' || kind === POOL_KIND) return false;
  return kind === 'BootcNode' || !apiVersion.startsWith(API_GROUP);
}

/** `jq` prints one object after another, and kubectl reads that. The separators add no line. */
function separateJsonDocuments(text: string): string {
  return /^\s*\{/.test(text) ? text.replace(/(\}\s*\n)\{/g, '$1--- {') : text;
}

function decode(bytes: Buffer): string {
  const text = iconv.decode(bytes, chardet.detect(bytes, ENCODINGS).encoding ?? 'utf-8');
  // Joining files leaves byte order marks in the middle.
  return text.replace(/\r\n?/g, '\n').replace(/^\uFEFF+/gm, '');
}
