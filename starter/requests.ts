import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { WorkflowNotFoundError, WorkflowUpdateFailedError } from '@temporalio/client';
import { parseRequest } from '../model/api/schema/request.js';
import type { Request, RolloutOptions } from '../model/api/requests.js';
import type { Notice } from '../model/status/status.js';
import { requestSignal, statusQuery, updateSpecUpdate } from '../workflows/messages.js';
import { innermostMessage, isOutage, RolloutError } from './errors.js';
import type { Gateway } from './gateway.js';
import { requireRollout, workflowIdOf } from './runs.js';

/** A pause must not wait long for a worker that may be dead. */
const LOOK_BEFORE_MS = 2_000;
/** Notices are dated by Temporal's clock, which may differ from ours. */
const CLOCK_SKEW_MS = 2_000;
const ANSWER_TIMEOUT_MS = 15_000;
const ANSWER_POLL_MS = 100;
/** An update resolves its image before it answers. */
const UPDATE_TIMEOUT_MS = 90_000;

export function validateRequest(pool: string, { name, ...payload }: Request): void {
  workflowIdOf(pool);
  const parsed = parseRequest(name, payload);
  if (!parsed.ok) throw new RolloutError('InvalidInput', parsed.problem);
}

export async function sendRequest(gateway: Gateway, pool: string, { name, ...payload }: Request): Promise<void> {
  const handle = gateway.client.workflow.getHandle(workflowIdOf(pool));
  const sent = await gateway.find(() => handle.signal(requestSignal(name), payload).then(() => true));
  if (!sent) throw await notRunning(gateway, pool, name);
}

export function sendAndConfirm(gateway: Gateway, pool: string, request: Request): Promise<Notice> {
  return confirm(gateway, workflowIdOf(pool), request, () => sendRequest(gateway, pool, request));
}

/** Sends a request to a pool or a fleet with `send`, and waits for the notice that answers it. */
export async function confirm(
  gateway: Gateway,
  workflowId: string,
  request: { name: string },
  send: () => Promise<unknown>,
): Promise<Notice> {
  const handle = gateway.client.workflow.getHandle(workflowId);
  const readNotices = async (): Promise<Notice[]> => (await handle.query(statusQuery)).notices;

  const before = await gateway.call(readNotices, LOOK_BEFORE_MS).catch(() => undefined);
  const earliestMs = Date.now() - CLOCK_SKEW_MS;
  const isFresh = (notice: Notice): boolean =>
    before ? !before.some((old) => isDeepStrictEqual(old, notice)) : Date.parse(notice.at) >= earliestMs;
  await send();
  try {
    for (const deadlineMs = Date.now() + ANSWER_TIMEOUT_MS; Date.now() < deadlineMs; await sleep(ANSWER_POLL_MS)) {
      const answer = answerTo(request, (await gateway.ask(readNotices)).filter(isFresh));
      if (answer) return answer;
    }
  } catch (error) {
    if (!isOutage(error)) throw error;
    throw new RolloutError(error.code, `The request is recorded, and takes effect later. ${error.message}`);
  }
  throw new RolloutError(
    'NoWorker',
    `The request is recorded, but the rollout of ${workflowId.replace(/^pool\//, '')} has not answered it yet.`,
  );
}

/** Returns once a pool's or a fleet's workflow has taken the spec. */
export async function sendUpdate(
  gateway: Gateway,
  workflowId: string,
  args: [manifest: unknown, options: RolloutOptions],
  whyNotRunning: () => Promise<RolloutError> | RolloutError,
): Promise<{ digest?: string }> {
  const handle = gateway.client.workflow.getHandle(workflowId);
  const updateId = crypto.randomUUID();
  try {
    return await gateway.ask(() => handle.executeUpdate(updateSpecUpdate, { args, updateId }), UPDATE_TIMEOUT_MS);
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) throw await whyNotRunning();
    if (isOutage(error)) throw new RolloutError(error.code, `The update may yet take effect. ${error.message}`);
    if (!(error instanceof WorkflowUpdateFailedError)) throw error;
    throw new RolloutError('Refused', `The update was refused: ${innermostMessage(error)}`, { cause: error });
  }
}

/** A notice opens with its request's name. Others may be asking at the same moment, so the closest match wins. */
function answerTo(request: { name: string }, notices: readonly Notice[]): Notice | undefined {
  const words = Object.values(request).filter((value) => typeof value === 'string');
  const closeness = ({ message }: Notice): number => words.filter((word) => message.includes(word)).length;
  return notices
    .filter(({ message }) => message.startsWith(request.name))
    .sort((a, b) => closeness(a) - closeness(b))
    .at(-1);
}

export async function notRunning(gateway: Gateway, pool: string, request?: string): Promise<RolloutError> {
  return new RolloutError('NotRunning', describeNotRunning(pool, await requireRollout(gateway, pool), request));
}

export function describeNotRunning(pool: string, last: { state: string } | undefined, request?: string): string {
  const ending = last ? ` The last one ended as ${last.state}.` : '';
  const advice = request === 'pause' ? ' To hold the next one, set spec.rollout.paused.' : '';
  return `No rollout of ${pool} is running.${ending}${advice}`;
}

export function alreadyRunning(pool: string): RolloutError {
  const advice = `See it with: bootc-rollout status ${pool}; change it with update or set-image.`;
  return new RolloutError('AlreadyRunning', `A rollout of ${pool} is already running. ${advice}`);
}
