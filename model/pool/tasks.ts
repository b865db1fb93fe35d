import type { AnalysisSpec, HookSpec, HookType } from '../api/pool.js';
import { referenceTo } from '../image/image.js';
import type { RolloutRef, SlotOutcome } from '../node/orders.js';
import type { Cause } from '../status/status.js';
import { membersWhere } from '../status/views.js';
import type { Operation } from './effects.js';
import { activity, type LoopPass, type Pass } from './pass.js';
import { currentBatch } from './batches.js';
import type { PoolState, BatchPhase, Flow, Task } from './state.js';

/** Runs the task that the planner asks for: a batch phase's hooks, its workload check or its analysis. */

const MAX_NODES_IN_HOOK = 1_000;
const FIRST_PROGRESS_MS = 2_000;
const LONGEST_PROGRESS_MS = 3_600_000;

/** `phase` is KubeVela's word for the moment. */
export const PHASE_HOOKS: Partial<Record<BatchPhase, { type: HookType; phase: string }>> = {
  initialize: { type: 'initialize-rollout', phase: 'initializing' },
  preHooks: { type: 'pre-batch-rollout', phase: 'batchInitializing' },
  postHooks: { type: 'post-batch-rollout', phase: 'batchFinalizing' },
  rest: { type: 'finalize-rollout', phase: 'finalising' },
};

export interface HookCall {
  rollout: RolloutRef;
  hook: HookSpec;
  /** Names the occasion. The receiver gets the same key for each try at the same occasion. */
  occasion: string;
  /** As KubeVela spells it. */
  phase: string;
  details: {
    image?: string;
    batch?: number;
    nodes?: string[];
    nodeCount?: number;
    fleet?: string;
    stage?: string;
    clusters?: string[];
    event?: string;
    text?: string;
    cluster?: string;
    clusterUid?: string;
    outcome?: SlotOutcome;
    nodesOut?: string[];
  };
  /** Set for a hook that is about one node. */
  node?: { name: string; uid: string };
  /** It is given up if it fails, so its Job is not run again. */
  isLast?: boolean;
}

/** `news` is the released name for progress. It comes only when it has changed, so a long wait adds no history. */
export type TaskResult = { kind: 'passed' } | { kind: 'failed'; cause: Cause } | { kind: 'news'; cause?: Cause };

/** The hooks of the current phase: the rollout's, then the batch's. */
export function hooksDue(state: PoolState): HookSpec[] {
  const type = PHASE_HOOKS[state.flow.phase]?.type;
  return [...state.pool.spec.rollout.hooks, ...(currentBatch(state)?.hooks ?? [])].filter((hook) => hook.type === type);
}

function analysesDue({ pool }: PoolState): AnalysisSpec[] {
  return pool.spec.rollout.analysis;
}

export type RunningTask = NonNullable<PoolState['task']>;

/** What a pool's state and a fleet's have in common for this. */
interface WithTask {
  task?: RunningTask;
  flow: Pick<Flow, 'passed' | 'progress' | 'hookHalts'>;
  halt?: Cause;
}

/** What differs between a pool's tasks and a fleet's. */
export interface TaskRules<State> {
  hooksDue: (state: State) => HookSpec[];
  analysesDue: (state: State) => AnalysisSpec[];
  /** Names the current phase of the current batch or stage. */
  occasionOf: (state: State) => string;
  operationFor: (state: State, task: RunningTask) => Operation;
}

const POOL_TASKS: TaskRules<PoolState> = { hooksDue, analysesDue, occasionOf, operationFor };

export function keepTask(pass: Pass, name: Task | undefined): void {
  keepTaskWith(POOL_TASKS, pass.state, pass, name);
}

export function applyTaskResult(state: PoolState, result: TaskResult): void {
  applyTaskResultWith(POOL_TASKS, state, result);
}

/** Keeps this task running, and cancels any other. */
export function keepTaskWith<State extends WithTask>(
  rules: TaskRules<State>,
  state: State,
  pass: Pick<LoopPass<'task'>, 'keep' | 'cancel'>,
  name: Task | undefined,
): void {
  const key = name && keyOf(rules, state, name);
  if (key !== state.task?.key) {
    pass.cancel('task');
    state.task = name && key ? { name, key, hook: 0 } : undefined;
  }
  const { task } = state;
  if (task) pass.keep('task', () => rules.operationFor(state, task));
}

export function applyTaskResultWith<State extends WithTask>(
  rules: TaskRules<State>,
  state: State,
  result: TaskResult,
): void {
  const { task, flow } = state;
  if (!task || task.key !== keyOf(rules, state, task.name)) return;
  if (result.kind === 'news') {
    task.known = flow.progress = result.cause;
    task.reports = (task.reports ?? 0) + 1;
  } else if (result.kind === 'passed' && task.name === 'hooks' && ++task.hook < rules.hooksDue(state).length) {
    delete task.known;
    delete task.reports;
  } else {
    delete state.task;
    delete flow.progress;
    if (result.kind === 'failed') state.halt = result.cause;
    else flow.passed = true;
    if (result.kind === 'failed' && task.name === 'hooks') flow.hookHalts = (flow.hookHalts ?? 0) + 1;
  }
}

/** An edit to what the task does changes the key, and so starts the task again. */
function keyOf<State>(rules: TaskRules<State>, state: State, task: Task): string {
  return JSON.stringify([task, rules.occasionOf(state), rules.hooksDue(state), rules.analysesDue(state)]);
}

/** A Job that has halted the rollout stays failed, so after each such halt a Job hook gets a new occasion. */
export function hookOccasion(occasion: string, hook: HookSpec, { hookHalts }: WithTask['flow']): string {
  return hook.job && hookHalts ? `${occasion}/${hookHalts}` : occasion;
}

/** An error may be worded differently each time, so each report of progress comes twice as late as the last. */
export function progressDelayMs(reports: number | undefined): number | undefined {
  return reports && Math.min(FIRST_PROGRESS_MS * 2 ** reports, LONGEST_PROGRESS_MS);
}

export function hookOperation(
  state: PoolState,
  call: Omit<HookCall, 'rollout' | 'details'>,
  known?: Cause,
  afterMs?: number,
): Operation {
  const { phase, batch, size } = state.flow;
  const { type, name } = call.hook;
  const isBatch = type === 'pre-batch-rollout' || type === 'post-batch-rollout';
  const nodes = membersWhere(state, (member) => {
    if (!isBatch) return true;
    if (size !== undefined) return member.batch === batch;
    return phase === 'preHooks' ? member.state === 'pending' : member.updated && (member.batch ?? batch) === batch;
  });
  const details = {
    image: state.image && referenceTo(state.image),
    batch: isBatch ? batch : undefined,
    nodes: nodes.slice(0, MAX_NODES_IN_HOOK),
    nodeCount: nodes.length,
  };
  return activity(
    'write',
    `${type} hook ${name}`,
    'callPoolHook',
    { ...call, rollout: state.rollout, details },
    known,
    afterMs,
  );
}

function operationFor(state: PoolState, { name, hook: index, known, reports }: RunningTask): Operation {
  const afterMs = progressDelayMs(reports);
  const { phase, batch, workloads } = state.flow;
  const hook = name === 'hooks' && hooksDue(state)[index];
  if (hook) {
    const occasion = hookOccasion(occasionOf(state), hook, state.flow);
    return hookOperation(state, { hook, occasion, phase: PHASE_HOOKS[phase]?.phase ?? '' }, known, afterMs);
  }
  if (name === 'workloads')
    return activity('watch', `wait for the workloads of batch ${batch}`, 'awaitWorkloads', workloads, known, afterMs);
  const nodes = {
    updated: membersWhere(state, (member) => member.state === 'done'),
    pending: membersWhere(state, (member) => member.state === 'pending'),
  };
  const job = { analysis: analysesDue(state), nodes, isMonitor: name === 'monitor' };
  // As `write`, because it hands in its readings when it is cancelled, and that has to be waited for.
  return activity('write', `analyse batch ${batch}`, 'runAnalysis', job, known, afterMs);
}

function occasionOf({ round, flow }: PoolState): string {
  return `${round}/${flow.batch}/${flow.phase}`;
}
