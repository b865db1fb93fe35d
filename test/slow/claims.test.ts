/** What the CLI says has happened, against what the nodes run. One at a time, since each starts many processes. */
import { expect, inject, test } from 'vitest';
import { stringify } from 'yaml';
import { EXIT } from '../../cli/exit-codes.js';
import { startApiServer } from '../support/api-server.js';
import { cli } from '../support/cli.js';
import { openTestbed, useTestbed } from '../support/testbed.js';
import { eventually } from '../support/wait.js';

const testbed = useTestbed();

const run = (args: string[], manifest?: object, { env } = testbed) =>
  cli(args, { env, input: manifest && stringify(manifest) });
const exits = (code: number, text = '', stream = 'stdout') => ({ code, [stream]: expect.stringContaining(text) });
const refusal = (text: string) => exits(EXIT.failed, text, 'stderr');

test('a rollback also takes back what an earlier rollout changed, and can be repeated', async () => {
  const batches = [{ size: 2, soakSeconds: 3600 }, {}];
  const fixture = await testbed.fixture({ nodes: 6, rollout: { maxUnavailable: 2, batches } });
  const { pool } = fixture;
  await fixture.start();
  await fixture.untilWait('Soak');
  expect(await run(['abort', pool, '--wait'])).toMatchObject(exits(EXIT.ok));
  await fixture.start();
  await fixture.untilWait('Soak');

  await fixture.referee.note({ kind: 'retarget', rollback: true });
  expect(await run(['rollback', pool, '--wait'])).toMatchObject(exits(EXIT.ok));
  expect(fixture.digests()).toEqual(Array(6).fill(testbed.oldImage.digest));
  expect(await run(['rollback', pool, '--wait'])).toMatchObject(exits(EXIT.ok));
  expect(fixture.reboots()).toEqual([2, 2, 2, 2, 0, 0]);
  await fixture.finish();
});

test('a rollback needs no history, and goes where --to says', async ({ onTestFinished }) => {
  const fixture = await testbed.fixture({ nodes: 2 });
  await fixture.start();
  await fixture.finish();
  const forgetful = await openTestbed();
  onTestFinished(() => forgetful.close());

  await fixture.referee.note({ kind: 'retarget', rollback: true });
  expect(await run(['rollback', fixture.pool, '--wait'], undefined, forgetful)).toMatchObject(exits(EXIT.ok));
  expect(fixture.digests()).toEqual(Array(2).fill(testbed.oldImage.digest));

  const to = (image) => run(['rollback', fixture.pool, '--to', image.digest, '--wait'], undefined, forgetful);
  expect(await to(testbed.image)).toMatchObject(exits(EXIT.badInput, 'would reject', 'stderr'));
});

test('a node that a rollback could not reach is named, and every advice for it is rollback', async () => {
  const rollout = { maxUnavailable: 2, rebootTimeoutSeconds: 12 };
  const fixture = await testbed.fixture({ nodes: 2, rollout });
  const { pool } = fixture;
  const [dead] = fixture.fleet.nodes;
  dead.neverReturn();
  await fixture.start();
  await fixture.untilPhase('Halted');
  await fixture.referee.note({ kind: 'retarget', rollback: true });

  const ended = await run(['rollback', pool, '--wait']);
  expect(ended).toMatchObject(exits(EXIT.differs, dead.name));
  expect(await fixture.finish()).toMatchObject({ counts: { failed: 1 } });

  dead.bringBack();
  await eventually(async () => (await fixture.bootcNode(dead.name)).status.booted.imageDigest === testbed.image.digest);
  const findings = JSON.parse((await run(['doctor', '-o', 'json'])).stdout).filter(({ nodes }) =>
    nodes?.includes(dead.name),
  );
  const advice = findings.filter(({ check }) => check !== 'Daemons').map(({ check, fix }) => [check, fix]);
  expect(advice).toEqual(['Leftovers', 'Images'].map((check) => [check, expect.stringContaining(`rollback ${pool}`)]));
  expect((await run(['status', pool])).stdout).toContain(`bootc-rollout rollback ${pool}`);

  await fixture.referee.note({ kind: 'retarget', rollback: true });
  expect(await run(['rollback', pool, '--wait'])).toMatchObject(exits(EXIT.ok));
  expect(fixture.digests()).toEqual(Array(2).fill(testbed.oldImage.digest));
  await fixture.finish();
});

test('doctor names a skipped node that is on the rejected image, and its advice mends it', async () => {
  const fixture = await testbed.fixture({ nodes: 1, rollout: { batches: [{ soakSeconds: 3600 }] } });
  const { pool, names } = fixture;
  await fixture.start();
  await fixture.untilWait('Soak');
  await testbed.rollouts.pause(pool);
  await testbed.rollouts.skipNode(pool, names[0]);
  await testbed.rollouts.rollback(pool);
  await testbed.rollouts.resume(pool);
  await testbed.rollouts.result(pool);

  const findings = JSON.parse((await run(['doctor', '-o', 'json'])).stdout);
  const fix = `Run: bootc-rollout rollback ${pool}`;
  expect(findings).toContainEqual(expect.objectContaining({ check: 'Images', state: 'warning', nodes: names, fix }));
  expect(await run(['rollback', pool, '--wait'])).toMatchObject(exits(EXIT.ok));
  expect(fixture.digests()).toEqual([testbed.oldImage.digest]);
});

test("a pool of another pool's nodes is no success, until that one is retired", async () => {
  const fixture = await testbed.fixture({ nodes: 1 });
  await fixture.start();
  await fixture.finish();
  const second = {
    ...fixture.manifest({}, { image: { ref: testbed.nextImage.ref } }),
    metadata: { name: `${fixture.pool}-b` },
  };

  expect(await run(['plan', '-'], second)).toMatchObject(exits(EXIT.wouldBlock, fixture.pool));
  expect(await run(['start', '-', '--wait'], second)).toMatchObject(refusal(`retire ${fixture.pool}`));

  expect(await run(['retire', fixture.pool])).toMatchObject(exits(EXIT.ok, 'freed 1 node'));
  expect(await fixture.bootcNode(fixture.names[0])).toBeUndefined();
  expect(await run(['rollback', fixture.pool])).toMatchObject(refusal('no longer has any node'));
  expect(await run(['start', '-', '--wait'], second)).toMatchObject(exits(EXIT.ok));
  expect(await run(['retire', 'no-such-pool'])).toMatchObject(refusal('There is no pool'));
  expect(fixture.digests()).toEqual([testbed.nextImage.digest]);
});

test('a node that its pool no longer selects is taken over', async () => {
  const fixture = await testbed.fixture({ nodes: 1 });
  await fixture.start();
  await fixture.finish();
  const name = `${fixture.pool}-b`;
  await fixture.patchNode(fixture.names[0], { metadata: { labels: { pool: name } } });

  const spec = { nodeSelector: { matchLabels: { pool: name } }, image: { ref: testbed.nextImage.ref } };
  expect(await run(['start', '-', '--wait'], { ...fixture.manifest({}, spec), metadata: { name } })).toMatchObject(
    exits(EXIT.ok),
  );
  expect(fixture.digests()).toEqual([testbed.nextImage.digest]);
});

test('a command for another cluster is refused, but never a pause', async ({ onTestFinished }) => {
  const other = await startApiServer();
  onTestFinished(() => other.stop());
  const fixture = await testbed.fixture({ nodes: 1, rollout: { gates: ['hold'] } });
  const { pool } = fixture;
  const elsewhere = ['--kubeconfig', other.kubeconfig];

  const refused = await run(['start', '-', ...elsewhere], fixture.manifest());
  expect(refused).toMatchObject({
    code: EXIT.failed,
    stderr: expect.stringMatching(/serves\s+cluster .* and\s+not\s+the\s+cluster\s+that/s),
  });
  expect(await testbed.rollouts.isRunning(pool)).toBe(false);

  const byDefault = { env: { ...testbed.env, KUBECONFIG: other.kubeconfig } };
  expect(await run(['start', '-'], fixture.manifest(), byDefault)).toMatchObject(
    exits(EXIT.ok, 'current context', 'stderr'),
  );
  expect(await run(['clear-gate', pool, 'hold', ...elsewhere])).toMatchObject(refusal('serves'));
  expect(await run(['pause', pool, ...elsewhere])).toMatchObject(exits(EXIT.ok));
  await fixture.untilPhase('Paused');

  const here = ['--kubeconfig', inject('sandbox').kubeconfig];
  expect(await run(['abort', pool, '--wait', ...here])).toMatchObject(exits(EXIT.ok, 'Acting on cluster', 'stderr'));
  expect(fixture.reboots()).toEqual([0]);
});
