import { CachedQuery } from '../adapters/cached-query.js';
import type { RolloutBrief } from '../model/api/requests.js';
import { statusQuery, specQuery } from '../workflows/messages.js';
import { hasCode, isOutage } from '../starter/errors.js';
import type { Gateway } from '../starter/gateway.js';
import { describeRollout, executionOf, findRollout, rolloutsOf, type RolloutRecord } from '../starter/runs.js';
import { readStatus } from '../starter/watch.js';
import type { ClosedRollout, OpenRollout, TemporalView } from './snapshot.js';

/** How long after a rollout was terminated its pool waits for a worker to replay it. */
const REPLAY_TIMEOUT_MS = 600_000;

/** Reads one pool's rollouts from Temporal. While nothing happens, that needs no worker. */
export class RolloutReader {
  private readonly open = new CachedQuery<OpenRollout>();
  private lastSeen = '';
  private nothingNewAt = '';

  constructor(
    private readonly gateway: Gateway,
    private readonly pool: string,
  ) {}

  async read(seenUntil: string | undefined, { isDeleted = false } = {}): Promise<TemporalView> {
    const { record: latest, position } = (await describeRollout(this.gateway, this.pool)) ?? {};
    this.lastSeen = fingerprintOf(latest);
    if (!latest) return { closedRollouts: [] };
    const open = latest.state === 'Running' ? await this.readOpen(latest, position) : undefined;
    const closedRollouts = seenUntil === undefined ? [] : await this.closedAfter(seenUntil, isDeleted);
    return { open, closedRollouts, lastEventAt: latest.finishedAt ?? latest.startedAt };
  }

  /** Whether no rollout has begun or ended since `read`. */
  async isUnchanged(): Promise<boolean> {
    return fingerprintOf(await findRollout(this.gateway, this.pool)) === this.lastSeen;
  }

  private readOpen(record: RolloutRecord, position: string | undefined): Promise<OpenRollout> {
    const execution = executionOf(record);
    return this.open.at(position, async () => {
      const status = await this.gateway.query(execution, statusQuery);
      return { ...(await this.gateway.query(execution, specQuery)), status };
    });
  }

  /** Several rollouts may have come and gone while no controller ran. */
  private async closedAfter(seenUntil: string, isDeleted: boolean): Promise<ClosedRollout[]> {
    const position = `${this.lastSeen} ${seenUntil}`;
    if (position === this.nothingNewAt) return [];
    const closedRollouts: ClosedRollout[] = [];
    for (const { runId, finishedAt } of (await rolloutsOf(this.gateway, this.pool)).reverse()) {
      if (!finishedAt || Date.parse(finishedAt) <= Date.parse(seenUntil)) continue;
      const closed = await this.readClosed(runId, finishedAt);
      // Only later rollouts use the brief, and a deleted pool has no later rollouts.
      const needsBrief = closed.kind !== 'refused' && !isDeleted;
      closedRollouts.push(needsBrief ? { ...closed, brief: await this.lastBrief(runId, closed) } : closed);
    }
    if (closedRollouts.length === 0) this.nothingNewAt = position;
    return closedRollouts;
  }

  /** A workflow may have been terminated because it could not run, and that must not block its pool for good. */
  private async lastBrief(runId: string, { kind, finishedAt }: ClosedRollout): Promise<RolloutBrief | undefined> {
    try {
      return await this.gateway.query(executionOf({ pool: this.pool, runId }), specQuery);
    } catch (error) {
      // A replay that hangs looks like a missing worker.
      const isOverdue = kind === 'terminated' && Date.now() - Date.parse(finishedAt) > REPLAY_TIMEOUT_MS;
      if (isOutage(error) && !(isOverdue && hasCode(error, 'NoWorker'))) throw error;
      return undefined;
    }
  }

  private async readClosed(runId: string, finishedAt: string): Promise<ClosedRollout> {
    try {
      const { status } = await readStatus(this.gateway, this.pool, runId);
      const { summary, pause } = status;
      return summary ? { kind: 'finished', finishedAt, summary, pause, status } : { kind: 'terminated', finishedAt };
    } catch (error) {
      if (hasCode(error, 'Refused')) return { kind: 'refused', finishedAt, message: error.message };
      if (hasCode(error, 'Terminated')) return { kind: 'terminated', finishedAt };
      throw error;
    }
  }
}

function fingerprintOf(record: RolloutRecord | undefined): string {
  return `${record?.runId} ${record?.state}`;
}
