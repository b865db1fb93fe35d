import type { ImageDetails } from '../model/image/details.js';
import type { Ending, Report } from '../model/node/orders.js';
import type { ReadingTally } from '../model/pool/readings.js';
import type { Attribution, NodePhase, NodeStory } from '../model/status/status.js';
import { answeredRequests, type RecordedAnswer } from './report-answers.js';
import { failuresAmong } from './report-failures.js';
import { oneForEachImage } from './report-images.js';
import type { RolloutRecord } from './runs.js';

/** The record of one rollout, rebuilt from its events. Times are RFC 3339. */
export interface RolloutReport extends Omit<RolloutRecord, 'runId'> {
  rolloutId: string;
  /** The runs that were read, oldest first. */
  runIds: string[];
  /** False when Temporal has already deleted the first runs. */
  isComplete: boolean;
  requests: RequestEntry[];
  /** The cluster could not be read, so `requests` lacks those that the controller answered itself. */
  lacksResources?: true;
  halts: HaltEntry[];
  failures: FailureEntry[];
  readings: ReadingEntry[];
  /** The rollout's and the batches'. Each node has its own. */
  hooks: HookEntry[];
  /** In the order in which they were taken out of service. */
  nodes: NodeEntry[];
  /** Each image that it rolled out or offered for approval, as the nodes stood then. */
  images: ImageDetails[];
  /** Summed over all nodes. */
  secondsByPhase: Partial<Record<NodePhase, number>>;
}

/** A signal, or `start`, `updateSpec`, `abort` or `retry`. */
export interface RequestEntry extends Attribution {
  at: string;
  name: string;
  /** The node, gate, batch, time or image that it named. */
  subject?: string;
  /** Whether the API server vouched for `by`, which it does only for a BootcRolloutRequest. */
  verified: boolean;
  /** The BootcRolloutRequest that it came from. */
  resource?: { name: string; uid: string };
  /** Unset until it is answered. Release 0.1.0 recorded no answers to signals. */
  result?: 'Accepted' | 'Refused';
  message?: string;
  /** For `updateSpec`, how it differs from the spec that was in force. */
  changes?: SpecDifference[];
}

/** `from` is unset for a field that was added, and `to` for one that was removed. */
export interface SpecDifference {
  path: string;
  from?: unknown;
  to?: unknown;
}

export interface HaltEntry {
  at: string;
  message: string;
  /** The first nodes that were failed or suspect then. */
  nodes: Pick<FailureEntry, 'node' | 'reason' | 'message'>[];
}

export interface FailureEntry {
  at: string;
  node: string;
  /** `putOff` if it stayed in service or was restored. `notCleanedUp` if the API server refused an undo. */
  outcome: 'failed' | 'putOff' | 'notCleanedUp';
  reason: string;
  message: string;
}

/** The readings of one query from `from` to `at`: a soak, a part of one, or the check that follows it. */
export interface ReadingEntry extends ReadingTally {
  from: string;
  at: string;
}

export interface HookEntry {
  at: string;
  name: string;
  passed: boolean;
  problem?: string;
}

export interface Span {
  phase: NodePhase;
  from: string;
  to: string;
}

export interface NodeEntry {
  name: string;
  /** How its last workflow ended. */
  ending: Ending['kind'] | 'unfinished';
  problem?: string;
  imageBefore?: string;
  /** Set once it has been seen healthy on it. */
  imageAfter?: string;
  evictions: number;
  spans: Span[];
  hooks: HookEntry[];
  /** Temporal has deleted a workflow of this node, and with it the answers of its hooks. */
  lacksHooks?: true;
}

export type RolloutEvent =
  | { kind: 'request'; entry: RequestEntry }
  | { kind: 'answers'; answers: RecordedAnswer[] }
  | { kind: 'halt'; entry: HaltEntry }
  | { kind: 'failure'; entry: FailureEntry }
  /** From one of the node's workflows. `entries` is unset if its history has gone. */
  | { kind: 'nodeHooks'; node: string; entries?: HookEntry[] }
  | { kind: 'image'; entry: ImageDetails }
  | { kind: 'reading'; entry: ReadingEntry }
  | { kind: 'hook'; entry: HookEntry }
  | { kind: 'node'; at: string; report: Report };

export interface RolloutEvents extends Pick<RolloutReport, 'rolloutId' | 'runIds' | 'isComplete'> {
  /** Oldest first. */
  events: RolloutEvent[];
  /** A BootcNodePool owned its spec at some time. */
  isOwned?: boolean;
}

/** One of a node's workflows. A node that was put off or retried has several. */
interface NodeAttempt {
  sequence?: number;
  phases: NodeStory['phases'];
  previousImage?: string;
  end?: NonNullable<Report['end']> & { at: string };
}

export function buildReport(record: RolloutRecord, read: RolloutEvents, nowMs: number): RolloutReport {
  const { events, rolloutId, runIds, isComplete } = read;
  const { pool, state, startedAt, finishedAt, outcome } = record;
  const until = finishedAt ?? new Date(nowMs).toISOString();
  const hooks = hooksByNode(events);
  const nodes = [...attemptsByNode(events, rolloutId)]
    .map(([name, attempts]) => ({ ...nodeEntry(name, [...attempts.values()], until), ...hooks.get(name) }))
    .sort((a, b) => takenOutAt(a, until).localeCompare(takenOutAt(b, until)) || a.name.localeCompare(b.name));
  const requests = answeredRequests(events);
  return {
    pool,
    state,
    // A running rollout's record knows only when its latest run began.
    startedAt: requests.find(({ name }) => name === 'start')?.at ?? startedAt,
    finishedAt,
    outcome,
    rolloutId,
    runIds,
    isComplete,
    requests,
    halts: events.flatMap((each) => (each.kind === 'halt' ? each.entry : [])),
    failures: failuresAmong(events, rolloutId),
    // A soak's readings can come in after those of the check that follows it.
    readings: events
      .flatMap((each) => (each.kind === 'reading' ? each.entry : []))
      .sort((a, b) => a.from.localeCompare(b.from)),
    hooks: events.flatMap((each) => (each.kind === 'hook' ? each.entry : [])),
    nodes,
    images: oneForEachImage(events.flatMap((each) => (each.kind === 'image' ? each.entry : []))),
    secondsByPhase: secondsByPhase(nodes),
  };
}

/** A report can come twice, or after a later one. */
function attemptsByNode(events: readonly RolloutEvent[], rolloutId: string): Map<string, Map<number, NodeAttempt>> {
  const nodes = new Map<string, Map<number, NodeAttempt>>();
  for (const event of events) {
    if (event.kind !== 'node' || event.report.rolloutId !== rolloutId) continue;
    const { at, report } = event;
    const attempts = nodes.get(report.node) ?? new Map<number, NodeAttempt>();
    const attempt = attempts.get(report.ticket) ?? { phases: [] };
    nodes.set(report.node, attempts.set(report.ticket, attempt));
    if (attempt.end || (!report.end && report.sequence < (attempt.sequence ?? 0))) continue;
    attempt.sequence = report.sequence;
    attempt.previousImage ??= report.end?.story.previousImage ?? report.drained?.previousImage;
    if (report.end) Object.assign(attempt, { phases: report.end.story.phases, end: { ...report.end, at } });
    else if (attempt.phases.at(-1)?.phase !== report.phase) attempt.phases.push({ phase: report.phase, at });
  }
  return nodes;
}

function hooksByNode(events: readonly RolloutEvent[]): Map<string, Pick<NodeEntry, 'hooks' | 'lacksHooks'>> {
  const nodes = new Map<string, Pick<NodeEntry, 'hooks' | 'lacksHooks'>>();
  for (const { node, entries } of events.filter((event) => event.kind === 'nodeHooks')) {
    const { hooks = [], lacksHooks } = nodes.get(node) ?? {};
    nodes.set(node, { hooks: [...hooks, ...(entries ?? [])], lacksHooks: entries ? lacksHooks : true });
  }
  return nodes;
}

function nodeEntry(name: string, attempts: readonly NodeAttempt[], until: string): NodeEntry {
  const spans = attempts.flatMap(({ phases, end }, index) => {
    const endedAt = end?.at ?? attempts[index + 1]?.phases[0]?.at ?? until;
    return phases.map(({ phase, at }, step) => ({ phase, from: at, to: phases[step + 1]?.at ?? endedAt }));
  });
  const ends = attempts.flatMap(({ end }) => end ?? []);
  const ending = attempts.at(-1)?.end?.ending;
  return {
    name,
    ending: ending?.kind ?? 'unfinished',
    problem: ending && 'cause' in ending ? ending.cause.message : undefined,
    imageBefore: attempts.find(({ previousImage }) => previousImage)?.previousImage,
    imageAfter: ends.findLast(({ ending }) => ending.kind === 'updated' || ending.kind === 'unchanged')?.story.image,
    evictions: ends.reduce((sum, { story }) => sum + story.evictions, 0),
    spans,
    hooks: [],
  };
}

function takenOutAt({ spans }: NodeEntry, never: string): string {
  return spans.find(({ phase }) => phase !== 'Staging' && phase !== 'Staged')?.from ?? never;
}

function secondsByPhase(nodes: readonly NodeEntry[]): RolloutReport['secondsByPhase'] {
  const totalsMs = new Map<NodePhase, number>();
  for (const { phase, from, to } of nodes.flatMap(({ spans }) => spans)) {
    totalsMs.set(phase, (totalsMs.get(phase) ?? 0) + Math.max(0, Date.parse(to) - Date.parse(from)));
  }
  return Object.fromEntries([...totalsMs].map(([phase, ms]) => [phase, ms / 1000]));
}
