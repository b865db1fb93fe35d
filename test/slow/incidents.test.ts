/** Each test does what the engineer on call would, with the commands that the product prints. */
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import type { IncidentName } from '../../sandbox/incident-names.js';
import { inPackage } from '../../sandbox/package.js';
import { spawnOwned } from '../../sandbox/process.js';
import { eventually } from '../support/wait.js';

const STATUS = 'kubectl bootc-rollout status workers';

/** The first printed command that begins with these words. */
function commandIn(screen: string, start: string): string {
  const commands = screen.split('\n').map((line) => line.replace(/^ +(\$ )?/, ''));
  const found = commands.find((line) => line.startsWith(start));
  if (!found) throw new Error(`No command begins with "${start}" in:\n${screen}`);
  return found;
}

/** Starts a sandbox of its own, because a controller acts on every pool, and applies the pool. */
async function rehearse(incident: IncidentName) {
  const args = [inPackage('dist/cli/main.js'), 'sandbox', '--nodes', '3', '--incident', incident];
  const { child, ended } = spawnOwned(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] });
  onTestFinished(async () => {
    child.kill('SIGTERM');
    await ended;
  });
  let welcome = '';
  child.stdout?.on('data', (chunk) => (welcome += chunk));
  await eventually(() => welcome.includes('The sandbox is ready.') || child.exitCode !== null);

  const run = async (command: string): Promise<string> => {
    const script = `${commandIn(welcome, '. ')} && ${command} 2>&1`;
    return (await promisify(execFile)('sh', ['-c', script])).stdout;
  };
  /** Resolves with the status screen, once the pool's own status has this text. kubectl alone is cheaper to poll. */
  const screenAt = async (text: string): Promise<string> => {
    const hasText = async () => (await run('kubectl get bootcnodepool workers -o yaml')).includes(text);
    await eventually(hasText, { what: text, longestIntervalMs: 500 });
    return run(STATUS);
  };
  await run(commandIn(welcome, 'kubectl apply'));
  return { run, screenAt };
}

test('an image that crashes a workload halts, and the printed rollback ends it and says how to go on', async () => {
  const { run, screenAt } = await rehearse('crashing-image');
  const screen = await screenAt('reason: WorkloadFailed');
  expect(await run(commandIn(screen, 'kubectl get pods'))).toMatch(/web-\S+ +0\/1 +CrashLoopBackOff/);

  const output = await run(`${commandIn(screen, 'kubectl bootc-rollout rollback')} --wait`);
  expect(output).toContain('workers is RolledBack');
  expect(output).toContain('kubectl edit bootcnodepool workers');
  await run('kubectl wait deployment/web -n shop --for=jsonpath={.status.readyReplicas}=3 --timeout=240s');
});

test('a node that never returns halts, and the printed skip lets the others finish', async () => {
  const { run, screenAt } = await rehearse('dead-node');
  const screen = await screenAt('slot: node-2');
  expect(screen).toMatch(/node-2 +Failed .* RebootTimeout/);
  const lookAtNode = commandIn(screen, 'kubectl ');
  expect(lookAtNode).toBe('kubectl describe node node-2');
  expect(await run(lookAtNode)).toMatch(/Taints: +node.kubernetes.io\/unreachable/);

  await run(commandIn(screen, 'kubectl bootc-rollout skip'));
  const end = await screenAt('reason: NodesSkipped');
  expect(end).toContain('2 of 3 nodes are up to date');
  expect(end).toContain('kubectl bootc-rollout retry workers NODE');
});

test('a budget that allows no eviction holds the drain, until the printed edit loosens it', async () => {
  const { run, screenAt } = await rehearse('blocking-budget');
  const screen = await screenAt('reason: DisruptionBudget');
  expect(screen.replace(/\s+/g, ' ')).toContain('All its pods are healthy');
  expect(await run(commandIn(screen, 'kubectl describe'))).toMatch(/Min available: +3/);

  await run(`KUBE_EDITOR="sed -i 's/minAvailable: 3/minAvailable: 1/'" ${commandIn(screen, 'kubectl edit')}`);
  expect(await screenAt('reason: AllUpdated')).toContain('3 of 3 nodes are up to date');
});
