/** Requests for a fleet. Its workflow is open for as long as its resource exists, so each is a signal. */
import { defaultPayloadConverter } from '@temporalio/common';
import { paths } from '../../adapters/kube/paths.js';
import type { FleetResource } from '../../model/api/fleet-status.js';
import { FORWARDED_SIGNAL } from '../../model/api/names.js';
import { findCondition } from '../../model/kube/objects.js';
import { findFleetRun, fleetIdOf } from '../../starter/fleet-runs.js';
import { isPoolName } from '../../starter/runs.js';
import { fleetStatusQuery } from '../../workflows/messages.js';
import { CLOCK_SKEW_MS, refused, type Answer, type PendingRequest } from './pending-request.js';
import type { RequestServices } from './services.js';

/** Safe to repeat. It goes to the workflow that was open when it was claimed, and to no other. */
export async function signalFleet(
  services: RequestServices,
  request: PendingRequest,
  name: string,
): Promise<Answer | undefined> {
  const { kube, gateway, clusterCheck } = services;
  const { action, digest, by } = request.spec;
  const fleet = isPoolName(name) ? await kube.find<FleetResource>(paths.fleets(name)) : undefined;
  if (!fleet) return refused(`There is no BootcFleet ${name}.`);
  await clusterCheck.require();
  const run = await findFleetRun(gateway, name);
  if (request.claim && (!run?.isOpen || run.rolloutId !== request.claim.position))
    return refused("The fleet's workflow closed before its answer was read. See the fleet's status.");
  const ready = findCondition(fleet.status?.conditions, 'Ready');
  // Unless the fleet is stalled, its workflow is about to start, so the request waits.
  if (!run?.isOpen)
    return findCondition(fleet.status?.conditions, 'Stalled')?.status === 'True'
      ? refused(`Fleet ${name} is not running. ${ready?.message}`)
      : undefined;

  const startedAtMs = Date.parse(run.memory?.promotions[0]?.startedAt ?? '');
  const isForEarlier = Date.parse(request.metadata.creationTimestamp ?? '') + CLOCK_SKEW_MS < startedAtMs;
  if (!request.claim && isForEarlier && action !== 'pause' && digest === undefined)
    return refused(
      `The latest promotion in ${name} began after this request was made. Ask again if you mean that one.`,
    );
  const claim = request.claim ?? (await request.claimFor('Signal', run.rolloutId));
  const { workflowService, options } = gateway.client;
  const signal = {
    namespace: options.namespace,
    workflowExecution: { workflowId: fleetIdOf(name) },
    identity: by,
    requestId: request.metadata.uid,
    signalName: FORWARDED_SIGNAL,
    input: { payloads: [defaultPayloadConverter.toPayload(request.forwarded(claim))] },
  };
  await gateway.find(() => workflowService.signalWorkflowExecution(signal));
  return undefined;
}

export async function readFleetAnswer(
  { gateway }: RequestServices,
  request: PendingRequest,
  name: string,
): Promise<Answer | undefined> {
  if (!request.claim) return undefined;
  const { requests, rolloutId } = await gateway.query({ workflowId: fleetIdOf(name) }, fleetStatusQuery);
  const found = requests?.find(({ resource }) => resource?.uid === request.metadata.uid);
  return found && { result: found.result, message: found.message, rolloutId };
}
