import { defaultPayloadConverter } from '@temporalio/common';
import { expect, test } from 'vitest';
import { registerSearchAttributes } from '../../starter/search-attributes.js';
import { useTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

const testbed = useTestbed();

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
  for await (const { workflowId } of testbed.client.workflow.list({ query })) found.push(workflowId);
  return found.sort();
}

const untilFound = (query: string, workflowIds: string[]) =>
  eventually(async () => (expect(await search(query)).toEqual(workflowIds), true), { what: query });

test('both workflows have summaries, current details and search attributes, also after continuing as new', async () => {
  await registerSearchAttributes(testbed.client);
  const fixture = await testbed.fixture({ nodes: 1 });
  const { pool, handle } = fixture;
  const [name] = fixture.names;
  const child = testbed.client.workflow.getHandle(`node/${name}`);
  const unblock = await fixture.blockDrainOf(name);
  const { rolloutId } = await fixture.start({ continueAsNewAfterEvents: 60 });
  await fixture.untilNodeWait('DisruptionBudget');
  await fixture.forceContinueAsNew();

  const running = "ExecutionStatus = 'Running'";
  const bothWorkflows = [child.workflowId, handle.workflowId];
  await untilFound(`${running} AND BootcPool = '${pool}'`, bothWorkflows);
  await untilFound(`${running} AND BootcPhase = 'Rolling'`, [handle.workflowId]);
  await untilFound(`${running} AND BootcImage = '${testbed.image.pinned}'`, bothWorkflows);
  await untilFound(`BootcNode = '${name}'`, [child.workflowId]);
  await eventually(async () => (await detailsOf(handle)).includes(`**${name}** Draining. **DisruptionBudget**`));
  expect(await detailsOf(child)).toContain(`held by disruption budget ${pool}/db`);
  expect(await (await child.describe()).staticSummary()).toBe(`update ${name}`);
  expect(await activitySummariesOf(child)).toEqual(expect.arrayContaining([`stage ${name}`, `drain ${name}`]));
  const firstRun = testbed.client.workflow.getHandle(handle.workflowId, rolloutId);
  expect(await (await firstRun.describe()).staticSummary()).toContain(testbed.image.ref);
  expect(await activitySummariesOf(firstRun)).toContain('watch the pool');

  await testbed.rollouts.pause(pool, { reason: '<img src=x> [a](b)' });
  await untilFound(`${running} AND BootcPhase = 'Paused'`, [handle.workflowId]);
  expect(await detailsOf(handle)).toContain(String.raw`\<img src=x\> \[a\](b)`);

  await Promise.all([unblock(), testbed.rollouts.resume(pool)]);
  await fixture.finish();
  await untilFound("BootcPhase = 'Succeeded'", [handle.workflowId]);
});
