import { expect, test } from 'vitest';
import { FLEET_REASONS, fleetRemedies } from '../../model/fleet/reasons.js';
import type { BudgetView, PodView } from '../../model/kube/cluster.js';
import { describeHeldPod } from '../../model/status/budget-message.js';
import { nodeRemedies, poolRemedies } from '../../model/status/remedies.js';
import { NODE_REASONS, POOL_REASONS } from '../../model/status/status.js';
import { node, statusWith, wait } from '../support/statuses.js';

const LOOK_AT_PODS = 'kubectl get pods -n shop -o wide';

test.each([
  ['is too strict', { immovable: true }, 'kubectl edit poddisruptionbudget db.main -n shop'],
  ['waits for a pod', { immovable: false }, LOOK_AT_PODS],
  ['belongs to an operator', { immovable: true, hasOperator: true }, LOOK_AT_PODS],
])('the commands for a budget that %s', (_, traits, second) => {
  const budget: BudgetView = {
    namespace: 'shop',
    name: 'db.main',
    resourceVersion: '1',
    disruptionsAllowed: 0,
    ...traits,
  };
  const message = describeHeldPod({ namespace: 'shop', name: 'db-0' } as PodView, [budget], 'It needs 3');
  expect(nodeRemedies(wait('DisruptionBudget', message), 'workers', { name: 'node-1' })).toEqual([
    'kubectl describe poddisruptionbudget db.main -n shop',
    second,
    'bootc-rollout skip workers node-1',
  ]);
});

test.each(['RebootTimeout', 'Revoking'] as const)('a node that failed on %s is looked at or skipped', (reason) => {
  const cause = wait(reason, 'It is down.');
  const failed = node('node-2', 'Failed', { wait: cause });
  const commands = ['kubectl describe node node-2', 'bootc-rollout skip workers node-2'];
  expect(nodeRemedies(cause, 'workers', failed).slice(0, 2)).toEqual(commands);
  for (const nodes of [undefined, ['node-2']]) {
    const remedies = poolRemedies({ ...wait('FailedNodes', ''), nodes }, statusWith({ nodes: [failed] }));
    expect(remedies).toEqual([...commands, 'bootc-rollout rollback workers']);
  }
});

test.each([
  [
    'bootcnodepool',
    [...POOL_REASONS, ...NODE_REASONS].map((reason) => nodeRemedies({ reason }, 'os', { name: 'node-1' })),
  ],
  ['bootcfleet', FLEET_REASONS.map((reason) => fleetRemedies({ reason }, { fleet: 'os', image: {} }))],
])('a command that refuses a %s comes with the edit of that resource', (kind, remedies) => {
  const forFiles = remedies.filter((lines) => lines.some((line) => /^bootc-rollout (update|set-image) /.test(line)));
  expect(forFiles).not.toEqual([]);
  for (const lines of forFiles) expect(lines).toContain(`kubectl edit ${kind} os`);
});
