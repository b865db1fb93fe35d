import { condition, log, setCurrentDetails, upsertSearchAttributes } from '@temporalio/workflow';
import type { Announcement } from '../../activities/pool/announce.js';
import { poolDetails } from '../../model/status/details.js';
import { referenceTo } from '../../model/image/image.js';
import type { PoolState } from '../../model/pool/state.js';
import type { Reason, RolloutStatus } from '../../model/status/status.js';
import { messageOf } from '../../model/text/text.js';
import { telling } from '../activities.js';
import { searchAttributes } from '../search.js';

const DEFAULT_STALL_MS = 30 * 60_000;
const LAST_WORD_MS = 10_000;
const CONSENT: readonly Reason[] = ['Approval', 'ImageApproval', 'Gate'];
/** Waits that someone chose are not a stall. */
const CHOSEN: readonly Reason[] = [
  ...CONSENT,
  'Paused',
  'PausedInSpec',
  'Window',
  'Freeze',
  'WindowTooShort',
  'Soak',
  'Dependency',
  'NoBudget',
];

/** Tells Temporal Web, Kubernetes and the `event` hooks how the rollout is doing. */
export class Herald {
  private inFlight = 0;
  private shown?: string;
  private wasResting = false;

  constructor(private readonly state: PoolState) {}

  private get stallMs(): number {
    return this.state.stallAfterMs ?? DEFAULT_STALL_MS;
  }

  /** When the rollout will count as stalled, if nothing moves before then. */
  get stallsAtMs(): number | undefined {
    const { status, progressAtMs } = this.state;
    const isChosen = status.phase === 'Halted' || status.waits.some(({ reason }) => CHOSEN.includes(reason));
    return isChosen || progressAtMs + this.stallMs <= Date.now() ? undefined : progressAtMs + this.stallMs;
  }

  publish(status: RolloutStatus): void {
    const { state } = this;
    const { phase, waits, pool } = status;
    setCurrentDetails(poolDetails(status));
    const image = state.image ? referenceTo(state.image) : status.image.ref;
    if (state.searchable && this.shown !== phase + image)
      upsertSearchAttributes(searchAttributes({ pool, phase, image }));
    this.shown = phase + image;

    const sentences = (...causes: ({ message: string } | undefined)[]): string =>
      causes
        .map((cause) => cause?.message)
        .join(' ')
        .trim();
    const consents = waits.filter(({ reason }) => CONSENT.includes(reason));
    const isChosen = waits.some(({ reason }) => CHOSEN.includes(reason));
    if (isChosen || this.wasResting) state.progressAtMs = Date.now();
    this.wasResting = isChosen || phase === 'Halted';
    if (phase === 'Halted') this.announceOnce('Halted', `Halted. ${sentences(...waits)}`);
    else if (consents.length > 0) this.announceOnce('WaitingForApproval', sentences(...consents));
    else if (state.progressAtMs + this.stallMs > Date.now()) delete state.announced;
    else
      this.announceOnce(
        'Stalled',
        `Nothing has moved for ${this.stallMs / 1000} s. ${sentences(...waits, status.nodes[0]?.wait)}`,
      );
  }

  announce(event: Announcement['event'], message: string): void {
    const { rollout, pool, image } = this.state;
    const hooks = pool.spec.rollout.hooks.filter(({ type }) => type === 'event');
    const announcement = {
      rollout,
      event,
      occasion: `${event}/${Date.now()}`,
      message,
      image: image && referenceTo(image),
      hooks,
    };
    this.inFlight++;
    void telling(`announce: ${event}`)
      .announceEvent(announcement)
      .catch((error) => log.warn('An event was not delivered.', { event, error: messageOf((error as Error).cause) }))
      .finally(() => this.inFlight--);
  }

  /** Closing a run drops its activities, so they get a moment first. */
  async flush(): Promise<void> {
    if (this.inFlight > 0) await condition(() => this.inFlight === 0, LAST_WORD_MS, { summary: 'let events go out' });
  }

  private announceOnce(event: Announcement['event'], message: string): void {
    const key = event === 'WaitingForApproval' ? `${this.state.round} ${message}` : event;
    if (this.state.announced !== key) this.announce(event, message);
    this.state.announced = key;
  }
}
