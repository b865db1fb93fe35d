import type { FreezeSpec, WindowSpec } from '../api/pool.js';
import type { PoolResourceStatus, PublishedRollout } from '../api/pool-status.js';
import type { ObservedPool } from '../fleet/observation.js';
import type { OrderAnswer, PoolRequest } from '../fleet/state.js';
import { openness } from '../pool/windows.js';
import { timestamp, type Cause, type Pause } from '../status/status.js';
import type { Clock } from './agenda.js';

export interface PoolBehavior {
  name: string;
  fleet: string;
  /** What its nodes run at first. */
  digest: string;
  /** Its nodes reboot in this many groups, one after another. With none, it has no nodes. */
  waves: number;
  waveMs: number;
  windows?: WindowSpec[];
  freezes?: FreezeSpec[];
  /** Pools of the same cluster that go first. */
  dependsOn?: SimulatedPool[];
  /** Whether nodes fail on this image. The rollout then halts after one wave. */
  failsOn?(digest: string): boolean;
}

interface Rollout {
  digest: string;
  isRollback: boolean;
  isHalted?: boolean;
}

/** A pool that follows a fleet, with its controller, as a hub sees them. Whole waves stand for its nodes. */
export class SimulatedPool {
  /** What each wave runs, and what it ran before. */
  readonly images: string[];
  private readonly previous: string[];
  rollout?: Rollout;
  pause?: Pause;
  isBusy = false;
  isAborted = false;
  readonly rejected = new Set<string>();
  /** Is called after every change. */
  onChange?: () => void;
  private promotion?: { requestUid: string; digest: string; stageOnly: boolean };
  private cancelWake?: () => void;

  constructor(
    private readonly clock: Clock,
    readonly behavior: PoolBehavior,
  ) {
    this.images = Array<string>(behavior.waves).fill(behavior.digest);
    this.previous = [...this.images];
  }

  get isReady(): boolean {
    const { promotion, rollout } = this;
    return !!promotion && !rollout && !this.isStalled && this.images.every((digest) => digest === promotion.digest);
  }

  private get isStalled(): boolean {
    return this.isAborted || this.rejected.has(this.promotion?.digest ?? '');
  }

  /** Answers a request of the hub's. */
  ask({ action, digest = '', stageOnly = false }: PoolRequest, uid: string): OrderAnswer {
    const refuse = (message: string): OrderAnswer => ({ result: 'Refused', message, uid });
    if (action === 'pause' || action === 'resume') {
      if (!this.rollout || (action === 'resume' && !this.pause?.fleet)) return refuse('There is nothing to do.');
      this.pause = action === 'pause' ? (this.pause ?? { fleet: this.behavior.fleet }) : undefined;
    } else if (this.isAborted) {
      return refuse('The rollout was aborted.');
    } else if (action === 'promote') {
      if (this.rejected.has(digest)) return refuse(`It has rolled ${digest} back.`);
      this.promotion = { requestUid: uid, digest, stageOnly };
    } else {
      if (digest !== (this.rollout?.digest ?? digest) && digest !== this.promotion?.digest)
        return refuse('That is not its image.');
      this.rollBack(digest);
    }
    this.step();
    return { result: 'Accepted', message: '', uid };
  }

  rollBack(digest: string): void {
    this.rejected.add(digest);
    if (this.rollout?.digest === digest || this.images.includes(digest)) this.rollout = { digest, isRollback: true };
  }

  /** As `retry` in its own cluster does. */
  retry(): void {
    this.isAborted = false;
    this.rejected.delete(this.promotion?.digest ?? '');
    if (this.promotion) this.promotion.stageOnly = true;
    this.step();
  }

  /** Does what its controller and its rollout would do now. Call it after changing anything. */
  step(): void {
    const { promotion, behavior, clock } = this;
    const mayRetarget = !this.rollout?.isRollback && !this.isStalled && !this.isHeldByDependency;
    if (promotion && mayRetarget && promotion.digest !== this.rollout?.digest && !this.isReady)
      this.rollout = { digest: promotion.digest, isRollback: false };
    const { rollout } = this;
    const isLeft = (digest: string): boolean => (digest === rollout?.digest) === rollout?.isRollback;
    const wave = this.images.findIndex(isLeft);
    if (rollout && !this.isBusy && !rollout.isHalted) {
      if (wave < 0) {
        delete this.rollout;
        return this.step();
      }
      if (this.waits().length === 0) this.reboot(wave, rollout);
    }
    this.cancelWake?.();
    const calendar = openness(behavior.windows ?? [], behavior.freezes ?? [], clock.nowMs);
    const changesAtMs = calendar.open ? calendar.closesAtMs : calendar.opensAtMs;
    if (this.rollout && changesAtMs !== undefined)
      this.cancelWake = clock.after(changesAtMs - clock.nowMs, () => this.step());
    this.onChange?.();
  }

  private reboot(wave: number, rollout: Rollout): void {
    const before = this.images[wave] ?? '';
    const target = rollout.isRollback ? (this.previous[wave] ?? '') : rollout.digest;
    this.isBusy = true;
    this.images[wave] = target;
    if (!rollout.isRollback) this.previous[wave] = before;
    this.clock.after(this.behavior.waveMs, () => {
      this.isBusy = false;
      rollout.isHalted = !rollout.isRollback && this.behavior.failsOn?.(target);
      this.step();
    });
  }

  private get isHeldByDependency(): boolean {
    return this.behavior.dependsOn?.some((pool) => !pool.isReady) ?? false;
  }

  private waits(): Cause[] {
    const { rollout, promotion, behavior } = this;
    const reasons: (Cause['reason'] | false | undefined)[] = [this.pause && 'Paused'];
    if (rollout && !rollout.isRollback) {
      const calendar = openness(behavior.windows ?? [], behavior.freezes ?? [], this.clock.nowMs);
      const isReleased = promotion?.digest === rollout.digest && !promotion.stageOnly;
      reasons.push(rollout.isHalted && 'TooManyFailures', !isReleased && 'Promotion', !calendar.open && calendar.cause);
      reasons.push(this.isHeldByDependency && 'Dependency');
    }
    return reasons.flatMap((reason) => (reason ? { reason, message: `${reason}.` } : []));
  }

  /** As much of a BootcNodePool as a hub reads. */
  resource(): ObservedPool {
    const { promotion, behavior, isReady } = this;
    const idle = this.isAborted ? 'Aborted' : this.isStalled ? 'RolledBack' : promotion ? 'Dependency' : 'Promotion';
    const isHalted = this.rollout?.isHalted && !this.pause;
    const reason = isReady ? 'AllUpdated' : isHalted ? 'RolloutHalted' : this.rollout ? 'RolloutInProgress' : idle;
    const bootedCount = this.images.filter((digest) => digest === promotion?.digest).length;
    const status: PoolResourceStatus = {
      observedGeneration: 1,
      nodeCount: behavior.waves,
      conditions: [
        { type: 'Ready', status: isReady ? 'True' : 'False', reason, message: `${reason}.` },
        { type: 'Stalled', status: isHalted || (this.isStalled && !this.rollout) ? 'True' : 'False' },
      ],
      promotion: promotion && { ...promotion, fleet: behavior.fleet, bootedCount },
      rollout: this.rollout && this.published(this.rollout),
      memory: { rejectedDigests: [...this.rejected] },
    };
    const spec = { image: { fleet: behavior.fleet }, dependsOn: behavior.dependsOn?.map((pool) => pool.behavior.name) };
    return { metadata: { name: behavior.name, generation: 1 }, spec, status };
  }

  private published({ digest, isRollback }: Rollout): PublishedRollout {
    const since = timestamp(0);
    const counts = { total: this.images.length, active: Number(this.isBusy) };
    return {
      pool: this.behavior.name,
      rolloutId: '',
      phase: 'Rolling',
      startedAt: since,
      observedAt: since,
      image: { ref: digest, digest },
      slots: { used: counts.active, limit: 1 },
      nodes: [],
      conflicts: [],
      notices: [],
      isRollback: isRollback || undefined,
      counts: { ...counts, done: 0, pending: 0, staging: 0, staged: 0, failed: 0, putOff: 0, skipped: 0 },
      waits: this.waits().map((cause) => ({ ...cause, since })),
      pause: this.pause && { ...this.pause, since },
    };
  }
}
