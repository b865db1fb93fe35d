import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { decide, decideOnForeignCrd } from '../../controller/decide.js';
import { inPackage } from '../../sandbox/package.js';
import { findPrograms } from '../../sandbox/programs/index.js';
import { kstatusOf } from '../support/kstatus.js';
import { finished, running, snapshot } from '../support/snapshots.js';
import { ago, digest, NOW_MS, wait } from '../support/statuses.js';

const { luajit } = await findPrograms(['luajit']).catch((error) => {
  if (process.env.CI) throw error;
  console.warn(error.message);
  return {};
});
const read = (path) => parse(readFileSync(inPackage(path), 'utf8'));

function toLua(value) {
  if (typeof value === 'string') return `[==[${value}]==]`;
  if (typeof value !== 'object') return `${value ?? 'nil'}`;
  if (Array.isArray(value)) return `{${value.map(toLua)}}`;
  return `{${Object.entries(value).map(([key, field]) => `[ ${toLua(key)} ]=${toLua(field)}`)}}`;
}

/** Runs the check as Argo CD does by default: with the object as `obj`, and without Lua's string library. */
function argoHealthOf(object) {
  const script = read('deploy/argocd-cm.yaml').data[`resource.customizations.health.node.bootc.dev_${object.kind}`];
  const input = `
    local check = assert(loadstring(${toLua(script)}))
    getmetatable("").__index = nil
    local health = setfenv(check, { obj = ${toLua(object)}, ipairs = ipairs, pairs = pairs, table = table })()
    io.write(health.status, " ", health.message)`;
  return execFileSync(luajit, ['-e', input], { encoding: 'utf8' });
}

function poolAfter(given) {
  const seen = snapshot(given);
  return { ...seen.resource, status: decide(seen).status };
}

const waiting = (phase, reason) => poolAfter({ open: running({ status: { phase, waits: [wait(reason, 'Why.')] } }) });
const { resource } = snapshot();
const { default: firstStatus } = read('deploy/crds/bootcnodepools.yaml').spec.versions[0].schema.openAPIV3Schema
  .properties.status;
const behind = { node: { booted: 'a' } };

describe.each([
  ['is new', { ...resource, status: firstStatus }, 'InProgress', 'Progressing The controller has yet'],
  ['was just edited', { ...poolAfter(), metadata: { generation: 3 } }, 'InProgress', 'Progressing The controller'],
  ['is at rest', poolAfter(), 'Current', 'Healthy AllUpdated'],
  ['has no nodes', poolAfter({ node: { role: 'other' } }), 'Current', 'Healthy NoNodes'],
  ['is about to roll', poolAfter(behind), 'InProgress', 'Progressing RolloutInProgress'],
  ['rolls', poolAfter({ open: running() }), 'InProgress', 'Progressing RolloutInProgress'],
  ['soaks', waiting('Waiting', 'Soak'), 'InProgress', 'Progressing Soak: Why.'],
  ['is paused', waiting('Paused', 'PausedInSpec'), 'InProgress', 'Suspended Paused: Why.'],
  ...['Approval', 'ImageApproval', 'Gate', 'Window', 'Freeze', 'NoBudget'].map((reason) => [
    ...[`waits on ${reason}`, waiting('Waiting', reason), 'InProgress', `Suspended ${reason}: Why.`],
  ]),
  ['is halted', waiting('Halted', 'TooManyFailures'), 'Failed', 'Degraded RolloutHalted: Why.'],
  ['was aborted', poolAfter({ ...behind, closed: finished({ phase: 'Aborted' }) }), 'Failed', 'Degraded Aborted'],
  [
    'was rolled back',
    poolAfter({ ...behind, memory: { rejectedDigests: [digest('b')] } }),
    'Failed',
    'Degraded RolledBack',
  ],
  ['has a bad spec', poolAfter({ spec: { dependsOn: ['gone'] } }), 'Failed', 'Degraded InvalidSpec'],
  [
    'has a foreign CRD',
    { ...resource, status: decideOnForeignCrd(resource, NOW_MS).status },
    'Failed',
    'Degraded Incompatible',
  ],
  ['has no Temporal', poolAfter({ temporal: { problem: 'Away.' } }), 'InProgress', 'Progressing TemporalUnavailable'],
  ['is being deleted', poolAfter({ metadata: { deletionTimestamp: ago(1) } }), 'Terminating', 'Progressing Deleting'],
])('a pool that %s', (_, pool, kstatus, health) => {
  test(`is ${kstatus} to kstatus`, () => expect(kstatusOf(pool)).toBe(kstatus));
  test.skipIf(!luajit)('has its health in Argo CD', () => expect(argoHealthOf(pool)).toMatch(new RegExp(`^${health}`)));
});

test.skipIf(!luajit).each([
  [undefined, 'Progressing The controller has yet to answer.'],
  [{ result: 'Accepted', message: 'Done.' }, 'Healthy Done.'],
  [{ result: 'Refused', message: 'No.' }, 'Degraded No.'],
])('a request with the status %j is "%s" in Argo CD', (status, health) => {
  expect(argoHealthOf({ kind: 'BootcRolloutRequest', status })).toBe(health);
});
