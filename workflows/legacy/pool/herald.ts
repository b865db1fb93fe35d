import { condition, log, upsertSearchAttributes } from '@temporalio/workflow';
import type { Announcement } from '../../../model/pool/publish.js';
import { poolDetails } from '../../../model/status/details.js';
import { referenceTo } from '../../../model/image/image.js';
import type { Ledger } from '../ledger/ledger.js';
import type { Reason, RolloutStatus } from '../../../model/status/status.js';
import { messageOf } from '../../../model/text/text.js';
import { telling } from '../activities.js';
import { searchAttributes, showDetails } from '../../visibility.js';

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

  constructor(private readonly ledger: Ledger) {}

  private get stallMs(): number {
    return this.ledger.stallAfterMs ?? DEFAULT_STALL_MS;
  }

  /** When the rollout will count as stalled, if nothing moves before then. */
  get stallsAtMs(): number | undefined {
    const { outlook, progressAtMs } = this.ledger;
    const isChosen = outlook.phase === 'Halted' || outlook.waits.some(({ reason }) => CHOSEN.includes(reason));
    return isChosen || progressAtMs + this.stallMs <= Date.now() ? undefined : progressAtMs + this.stallMs;
  }

  publish(status: RolloutStatus): void {
    const { ledger } = this;
    const { phase, waits, pool } = status;
    showDetails(() => poolDetails(status));
    const image = ledger.image ? referenceTo(ledger.image) : status.image.ref;
    if (ledger.searchable && this.shown !== phase + image)
      upsertSearchAttributes(searchAttributes({ pool, phase, image }));
    this.shown = phase + image;

    const sentences = (...causes: ({ message: string } | undefined)[]): string =>
      causes
        .map((cause) => cause?.message)
        .join(' ')
        .trim();
    const consents = waits.filter(({ reason }) => CONSENT.includes(reason));
    const isChosen = waits.some(({ reason }) => CHOSEN.includes(reason));
    if (isChosen || this.wasResting) ledger.progressAtMs = Date.now();
    this.wasResting = isChosen || phase === 'Halted';
    if (phase === 'Halted') this.announceOnce('Halted', `Halted. ${sentences(...waits)}`);
    else if (consents.length > 0) this.announceOnce('WaitingForApproval', sentences(...consents));
    else if (ledger.progressAtMs + this.stallMs > Date.now()) delete ledger.announced;
    else
      this.announceOnce(
        'Stalled',
        `Nothing has moved for ${this.stallMs / 1000} s. ${sentences(...waits, status.nodes[0]?.wait)}`,
      );
  }

  announce(event: Announcement['event'], message: string): void {
    const { rollout, pool, image } = this.ledger;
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
    const key = event === 'WaitingForApproval' ? `${this.ledger.round} ${message}` : event;
    if (this.ledger.announced !== key) this.announce(event, message);
    this.ledger.announced = key;
  }
}
