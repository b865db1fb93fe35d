import { WorkflowExecutionAlreadyStartedError, type QueryDefinition } from '@temporalio/client';
import { FLEET_WORKFLOW, TASK_QUEUE } from '../model/api/names.js';
import { describeProblems } from '../model/api/problems.js';
import { parseFleet, type Fleet } from '../model/api/schema/fleet.js';
import {
  parseFleetOptions,
  parseFleetRequest,
  type FleetOptions,
  type FleetRequest,
  type FleetRequests,
} from '../model/api/schema/fleet-request.js';
import { pinnedRef } from '../model/fleet/promotions.js';
import type { ClusterStatus, FleetBrief, FleetReport, FleetStatus, FleetSummary } from '../model/fleet/status.js';
import type { Attribution, Notice } from '../model/status/status.js';
import { clusterQuery, fleetReportQuery, fleetSpecQuery, fleetStatusQuery } from '../workflows/messages.js';
import type { ClusterAccess } from './cluster-access.js';
import { hasCode, RolloutError } from './errors.js';
import {
  fleetIdOf,
  openFleets,
  promotionsOf,
  requireFleetRun,
  findFleetRun,
  type PromotionRecord,
} from './fleet-runs.js';
import type { Gateway } from './gateway.js';
import { confirm, sendUpdate } from './requests.js';
import { pollStatus, type WatchOptions } from './watch.js';

/** These start the workflow again if it has closed. */
const REOPENING: readonly FleetRequest['name'][] = ['rollback', 'retryCluster'];

/** Starts, steers and reads the promotions of fleets. Get one as `rollouts.fleets`. */
export class Fleets {
  constructor(
    private readonly gateway: Gateway,
    private readonly access: ClusterAccess,
  ) {}

  /** Returns once Temporal has the promotion. A workflow that is only letting clusters catch up is given the new spec. */
  async start(manifest: unknown, options: FleetOptions = {}): Promise<void> {
    const fleet = validatedFleet(manifest, options);
    const { name } = fleet.metadata;
    await this.checkOwner(name, options);
    try {
      await this.gateway.call(() => this.gateway.client.workflow.start(FLEET_WORKFLOW, startOptions(fleet, options)));
    } catch (error) {
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      if (!options.owner && (await this.status(name)).summary) return void (await this.update(fleet, options));
      const advice = `See it with: bootc-rollout status fleet/${name}; change it with update or set-image.`;
      throw new RolloutError('AlreadyRunning', `A promotion in fleet ${name} is already running. ${advice}`);
    }
  }

  /** Gives the open workflow a whole new spec. A new image waits behind a promotion that is going well. */
  async update(manifest: unknown, options: FleetOptions = {}): Promise<{ digest?: string }> {
    const fleet = validatedFleet(manifest, options);
    const { name } = fleet.metadata;
    await this.checkOwner(name, options);
    return sendUpdate(this.gateway, fleetIdOf(name), [fleet, options], () => notRunning(name));
  }

  /** Promotes another image with the fleet's last spec. */
  async setImage(name: string, ref: string, attribution: Attribution = {}): Promise<void> {
    const { fleet } = await this.brief(name);
    const manifest = { ...fleet, spec: { ...fleet.spec, image: { ref } } };
    await this.update(manifest, attribution).catch((error: unknown) => {
      if (!hasCode(error, 'NotRunning')) throw error;
      return this.start(manifest, attribution);
    });
  }

  // These return once Temporal has recorded the signal, with or without a worker.
  pause = (fleet: string, request: FleetRequests['pause'] = {}): Promise<void> =>
    this.send(fleet, { ...request, name: 'pause' });
  resume = (fleet: string, request: FleetRequests['resume'] = {}): Promise<void> =>
    this.send(fleet, { ...request, name: 'resume' });
  approve = (fleet: string, request: FleetRequests['approve'] = {}): Promise<void> =>
    this.send(fleet, { ...request, name: 'approve' });
  rollback = (fleet: string, request: FleetRequests['rollback'] = {}): Promise<void> =>
    this.send(fleet, { ...request, name: 'rollback' });
  abort = (fleet: string, request: FleetRequests['abort'] = {}): Promise<void> =>
    this.send(fleet, { ...request, name: 'abort' });
  retryCluster = (fleet: string, cluster: string, attribution?: Attribution): Promise<void> =>
    this.send(fleet, { ...attribution, name: 'retryCluster', cluster });
  skipCluster = (fleet: string, cluster: string, attribution?: Attribution): Promise<void> =>
    this.send(fleet, { ...attribution, name: 'skipCluster', cluster });

  /** Sends any of those signals and waits for the answer. The level `warning` means that it was refused. */
  request(fleet: string, request: FleetRequest): Promise<Notice> {
    return confirm(this.gateway, fleetIdOf(fleet), request, () => this.send(fleet, request));
  }

  status(fleet: string): Promise<FleetStatus> {
    return this.query(fleet, undefined, fleetStatusQuery);
  }

  async cluster(fleet: string, cluster: string): Promise<ClusterStatus | undefined> {
    return (await this.query(fleet, undefined, clusterQuery, cluster)) ?? undefined;
  }

  /** The record of the latest promotion, or of the one that has the given run. It needs a worker. */
  report(fleet: string, runId?: string): Promise<FleetReport> {
    return this.query(fleet, runId, fleetReportQuery);
  }

  /** The spec of the last workflow that was not refused. */
  async brief(fleet: string): Promise<FleetBrief> {
    const latest = await findFleetRun(this.gateway, fleet);
    const runId = latest?.refusal ? (await this.history(fleet))[0]?.runId : undefined;
    return this.query(fleet, runId, fleetSpecQuery);
  }

  /** The promotions that Temporal still keeps, newest first. It needs no worker. */
  history(fleet: string): Promise<PromotionRecord[]> {
    return promotionsOf(this.gateway, fleet);
  }

  /** The names of the fleets whose workflows are open. It needs no worker. */
  list(): Promise<string[]> {
    return openFleets(this.gateway);
  }

  /** Each status that differs from the last, for as long as the workflow is open. */
  watch(fleet: string, options: Omit<WatchOptions, 'runId'> = {}): AsyncGenerator<FleetStatus, void> {
    return pollStatus(options, async () => {
      const { isOpen } = await requireFleetRun(this.gateway, fleet);
      return { isOpen, status: await this.status(fleet) };
    });
  }

  /** Waits for the end of the promotion, and of one that waits behind it. Clusters may still catch up afterwards. */
  async result(fleet: string): Promise<FleetSummary> {
    for await (const { summary, nextImage } of this.watch(fleet)) if (summary && !nextImage) return summary;
    throw new RolloutError('Terminated', `The promotion in fleet ${fleet} ended before it began, and changed nothing.`);
  }

  private async query<Result, Args extends unknown[]>(
    fleet: string,
    runId: string | undefined,
    definition: QueryDefinition<Result, Args>,
    ...args: Args
  ): Promise<Result> {
    const { refusal } = await requireFleetRun(this.gateway, fleet, runId);
    if (refusal) throw new RolloutError('Refused', `The promotion in fleet ${fleet} was refused: ${refusal}`);
    return this.gateway.query({ workflowId: fleetIdOf(fleet), runId }, definition, ...args);
  }

  private async send(fleet: string, { name, ...payload }: FleetRequest): Promise<void> {
    const parsed = parseFleetRequest(name, payload);
    if (!parsed.ok) throw new RolloutError('InvalidInput', parsed.problem);
    if (name !== 'pause') await this.access.checkForRequest();
    const { workflow } = this.gateway.client;
    const handle = workflow.getHandle(fleetIdOf(fleet));
    const sent = await this.gateway.find(() => handle.signal(name, payload).then(() => true));
    if (sent) return;
    const { fleet: last, owner, memory } = await this.brief(fleet);
    const [current] = memory.promotions;
    if (!current || !REOPENING.includes(name)) throw notRunning(fleet);
    const manifest = { ...last, spec: { ...last.spec, image: { ref: pinnedRef(current) } } };
    const options = { ...startOptions(manifest, { owner, memory }), signal: name, signalArgs: [payload] };
    await this.gateway.call(() => workflow.signalWithStart(FLEET_WORKFLOW, options));
  }

  /** Refuses a fleet that a BootcFleet owns, because the controller would undo the change. */
  private async checkOwner(name: string, { owner }: FleetOptions): Promise<void> {
    if (owner) return;
    await this.access.checkForRequest();
    if (!(await findFleetRun(this.gateway, name))?.isOpen || !(await this.brief(name)).owner) return;
    const advice = `Change it in your Git repository, or with: kubectl edit bootcfleet ${name}`;
    throw new RolloutError('OwnedByResource', `A BootcFleet resource owns the spec of ${name}. ${advice}`);
  }
}

function validatedFleet(manifest: unknown, options: FleetOptions): Fleet {
  const parsedOptions = parseFleetOptions(options);
  if (!parsedOptions.ok) throw new RolloutError('InvalidInput', parsedOptions.problem);
  const parsed = parseFleet(manifest);
  if (!parsed.ok) throw new RolloutError('InvalidInput', describeProblems(parsed.problems));
  return parsed.fleet;
}

function startOptions(fleet: Fleet, options: FleetOptions): { taskQueue: string; workflowId: string; args: unknown[] } {
  return { taskQueue: TASK_QUEUE, workflowId: fleetIdOf(fleet.metadata.name), args: [fleet, options] };
}

function notRunning(fleet: string): RolloutError {
  return new RolloutError('NotRunning', `No promotion in fleet ${fleet} is running.`);
}
