import { defaultPayloadConverter } from '@temporalio/common';
import { expect, test } from 'vitest';
import { registerSearchAttributes } from '../../starter/search-attributes.js';
import { useTheatre } from '../support/scene.js';
import { eventually } from '../support/wait.js';

const theatre = useTheatre();

/** The query that Temporal Web makes. */
const detailsOf = async (handle) => (await handle.query('__temporal_workflow_metadata')).currentDetails;

async function activitySummariesOf(handle) {
  const { events } = await handle.fetchHistory();
  return events
    .filter((event) => event.activityTaskScheduledEventAttributes)
    .map(({ userMetadata }) => defaultPayloadConverter.fromPayload(userMetadata.summary));
}

async function search(query: string) {
  const found = [];
  for await (const { workflowId } of theatre.client.workflow.list({ query })) found.push(workflowId);
  return found.sort();
}

const untilFound = (query: string, workflowIds: string[]) =>
  eventually(async () => (expect(await search(query)).toEqual(workflowIds), true), { what: query });

test('both workflows have summaries, current details and search attributes, also after continuing as new', async () => {
  await registerSearchAttributes(theatre.client);
  const scene = await theatre.scene({ nodes: 1 });
  const { pool, handle } = scene;
  const [name] = scene.names;
  const child = theatre.client.workflow.getHandle(`node/${name}`);
  const unblock = await scene.blockDrainOf(name);
  const { rolloutId } = await scene.start({ continueAsNewAfterEvents: 60 });
  await scene.untilNodeWait('DisruptionBudget');
  await eventually(async () => {
    await handle.signal('filler');
    return (await handle.describe()).runId !== rolloutId;
  });

  const running = "ExecutionStatus = 'Running'";
  const bothWorkflows = [child.workflowId, handle.workflowId];
  await untilFound(`${running} AND BootcPool = '${pool}'`, bothWorkflows);
  await untilFound(`${running} AND BootcPhase = 'Rolling'`, [handle.workflowId]);
  await untilFound(`${running} AND BootcImage = '${theatre.image.pinned}'`, bothWorkflows);
  await untilFound(`BootcNode = '${name}'`, [child.workflowId]);
  await eventually(async () => (await detailsOf(handle)).includes(`**${name}** Draining. **DisruptionBudget**`));
  expect(await detailsOf(child)).toContain(`held by disruption budget ${pool}/db`);
  expect(await (await child.describe()).staticSummary()).toBe(`update ${name}`);
  expect(await activitySummariesOf(child)).toEqual(expect.arrayContaining([`stage ${name}`, `drain ${name}`]));
  const firstRun = theatre.client.workflow.getHandle(handle.workflowId, rolloutId);
  expect(await (await firstRun.describe()).staticSummary()).toContain(theatre.image.ref);
  expect(await activitySummariesOf(firstRun)).toContain('watch the pool');

  await theatre.rollouts.pause(pool, { reason: '<img src=x> [a](b)' });
  await untilFound(`${running} AND BootcPhase = 'Paused'`, [handle.workflowId]);
  expect(await detailsOf(handle)).toContain(String.raw`\<img src=x\> \[a\](b)`);

  await Promise.all([unblock(), theatre.rollouts.resume(pool)]);
  await scene.finish();
  await untilFound("BootcPhase = 'Succeeded'", [handle.workflowId]);
});
