import { degradation, reportIsCurrent } from '../api/bootc-node.js';
import { STAGING_SETBACKS } from '../pool/reports.js';
import { hasLeftovers, hasStaged, isAtRest, runsTarget } from '../node/predicates.js';
import { answers, type Ending, type Inheritance, type Orders, type Report } from '../node/orders.js';
import { ORDINARY_WAITS, SILENCE_PATIENCE_MS } from '../status/ordinary-waits.js';
import { waitFor, type Cause, type NodePhase, type Reason } from '../status/status.js';
import type { Host, Surroundings } from './host.js';

/** Yields whenever it has to wait. */
type Routine<Result = void> = Generator<void, Result>;

class Detour extends Error {
  constructor(readonly to: 'restart' | 'dismissed' | 'gone' | Cause) {
    super();
  }
}

function setback(reason: Reason): Detour {
  return new Detour({ reason, message: `${reason}, in the simulation.` });
}

/** Stands in for the node workflow: it takes the same paths, and tells the pool the same things. */
export class SimulatedChild {
  isGone = false;
  private pursued: Orders;
  private phase: NodePhase = 'Staging';
  private reports = 0;
  private unproven = false;
  private failure?: Cause;
  private readonly life: Routine;

  constructor(
    private readonly world: Surroundings & { receive(report: Report): void },
    private readonly host: Host,
    private readonly pool: string,
    public orders: Orders,
    inheritance: Inheritance = {},
  ) {
    this.pursued = orders;
    this.life = this.live(inheritance);
  }

  /** Goes as far as it can without time passing. */
  proceed(): void {
    this.life.next();
  }

  private *live(inheritance: Inheritance): Routine {
    const { host } = this;
    const ending = yield* this.travel(this.orders.slot ? this.inherit(inheritance) : this.update());
    if (this.orders.slot && ending.kind !== 'gone') {
      host.unmark();
      if (ending.kind !== 'leftCordoned') host.setCordon(false);
      if (ending.kind === 'updated' && this.orders.settings.liftsStartupTaint) host.liftStartupTaint();
    }
    const wait = waitFor(ORDINARY_WAITS.Releasing, this.world.nowMs);
    const { image } = this.pursued.target;
    const story = { name: host.node.name, pool: this.pool, phase: this.phase, wait, image, evictions: 0, phases: [] };
    this.report(wait, { end: { ending, story } });
  }

  private *travel(path: Routine<Ending>): Routine<Ending> {
    for (;;) {
      try {
        return yield* path;
      } catch (error) {
        if (!(error instanceof Detour)) throw error;
        const { to } = error;
        if (to === 'gone') return { kind: 'gone', unproven: this.unproven };
        if (to === 'restart') {
          path = this.update();
        } else if (to === 'dismissed') {
          if (this.orders.dismissal === 'skip' || !this.unproven) return { kind: 'returned' };
          if (this.failure) return { kind: 'leftCordoned', cause: this.failure };
          path = this.seeOut();
        } else {
          if (!this.unproven) return { kind: 'putOff', cause: to };
          this.fail(to);
          path = this.awaitRecovery(to);
        }
      }
    }
  }

  private *update(): Routine<Ending> {
    const { host } = this;
    this.pursued = this.orders;
    this.enter('Staging');
    yield* this.stage();
    if (runsTarget(host.bootc, this.pursued.target)) {
      if (!this.unproven) return { kind: this.orders.slot ? 'updated' : 'unchanged' };
      this.enter('Verifying');
      return yield* this.verify();
    }
    if (!this.orders.slot) this.enter('Staged');
    yield* this.until(() => this.orders.slot);
    yield* this.drain();
    const { uid: bootcNodeUid = '', generation = 0 } = host.bootc?.metadata ?? {};
    const baseline = { bootId: host.node.bootId, bootcNodeUid, generation };
    this.enter('Drained', { drained: { baseline, previousImage: host.image, workloads: {} } });
    const request = { ticket: this.orders.ticket, sequence: this.reports };
    yield* this.until(() => answers(this.orders.permit, request));
    [this.phase, this.unproven] = ['Rebooting', true];
    host.write({ desiredImageState: 'Booted' });
    host.write({ desiredImageState: 'Staged' });
    return yield* this.verify();
  }

  private *stage(): Routine {
    const { host } = this;
    const { target } = this.pursued;
    this.leaveIfInterrupted();
    host.enrol(this.pool, target);
    const isThere = (): boolean => !host.isDown && (hasStaged(host.bootc, target) || runsTarget(host.bootc, target));
    if (this.phase === 'Failed') return yield* this.until(isThere);
    const hasAnswered = (): boolean => host.bootc !== undefined && reportIsCurrent(host.bootc);
    if (!(yield* this.within(SILENCE_PATIENCE_MS, hasAnswered))) throw setback('DaemonSilent');
    yield* this.until(() => isThere() || (host.bootc !== undefined && degradation(host.bootc) !== undefined));
    if (!isThere()) throw setback('StageFailed');
  }

  private *drain(): Routine {
    const { fault, drainMs } = this.host.fate;
    this.enter('Draining');
    if (fault === 'hookFails') throw setback('HookFailed');
    this.host.setCordon(true);
    yield* this.within(drainMs, () => false);
    if (fault === 'undrainable') throw setback('DrainTimeout');
    if (!hasStaged(this.host.bootc, this.pursued.target)) throw new Detour('restart');
  }

  private *verify(anyImage = false): Routine<Ending> {
    const { host } = this;
    const isOnTarget = (): boolean => anyImage || runsTarget(host.bootc, this.pursued.target);
    const isWell = (): boolean => !host.isDown && host.node.ready && isOnTarget();
    if (this.phase === 'Failed') {
      yield* this.until(isWell);
    } else {
      const timeoutMs = this.orders.settings.rebootTimeoutSeconds * 1000;
      const isDecided = yield* this.within(timeoutMs, () => isWell() || (!host.isDown && !isOnTarget()), true);
      if (!isWell()) throw setback(isDecided ? 'OldImage' : 'RebootTimeout');
    }
    return { kind: 'updated' };
  }

  private *inherit({ leftovers, permitted, failure, isOnlySeenOut }: Inheritance): Routine<Ending> {
    const { node, bootc } = this.host;
    if (leftovers && !hasLeftovers(node, bootc)) return { kind: 'returned' };
    const wasWritten = permitted !== undefined && permitted.generation !== bootc?.metadata.generation;
    const isDoubtful = node.ours.cordon && (!node.ready || !bootc || isAtRest(bootc));
    this.unproven = wasWritten || isDoubtful || failure !== undefined;
    if (failure && isOnlySeenOut) {
      this.fail(failure);
      return yield* this.seeOut();
    }
    if (failure) throw new Detour(failure);
    if (!wasWritten) return yield* this.update();
    this.enter('Rebooting');
    return yield* this.verify();
  }

  private *awaitRecovery({ reason }: Cause): Routine<Ending> {
    if (!STAGING_SETBACKS.includes(reason)) return yield* this.verify();
    yield* this.stage();
    return yield* this.update();
  }

  private *seeOut(): Routine<Ending> {
    yield* this.verify(true);
    return { kind: 'returned' };
  }

  private *until(isOver: () => boolean, persists = false): Routine {
    for (this.leaveIfInterrupted(persists); !isOver(); this.leaveIfInterrupted(persists)) yield;
  }

  /** False if the time ran out first. */
  private *within(limitMs: number, isOver: () => boolean, persists = false): Routine<boolean> {
    const deadlineMs = this.world.nowMs + limitMs;
    if (!isOver()) this.world.after(limitMs, () => undefined);
    yield* this.until(() => isOver() || this.world.nowMs >= deadlineMs, persists);
    return isOver();
  }

  /** Only a skip or a new goal stops a wait that `persists`, because a reboot may be under way. */
  private leaveIfInterrupted(persists = false): void {
    const { dismissal, goal } = this.orders;
    if (this.isGone) throw new Detour('gone');
    if (dismissal === 'skip' || (dismissal && !persists)) throw new Detour('dismissed');
    if (goal !== this.pursued.goal) throw new Detour('restart');
  }

  private fail(cause: Cause): void {
    this.world.tell('fail', this.host);
    [this.phase, this.failure] = ['Failed', cause];
    this.report(cause);
  }

  private enter(phase: Exclude<NodePhase, 'Failed'>, extras?: Pick<Report, 'drained'>): void {
    this.phase = phase;
    this.report(ORDINARY_WAITS[phase], extras);
  }

  private report(cause: Cause, extras?: Pick<Report, 'drained' | 'end'>): void {
    const { rolloutId, ticket, goal } = this.pursued;
    const { phase, unproven, world } = this;
    const heading = { rolloutId, node: this.host.node.name, ticket, sequence: ++this.reports, goal };
    world.receive({ ...heading, phase, unproven, wait: waitFor(cause, world.nowMs), ...extras });
  }
}
