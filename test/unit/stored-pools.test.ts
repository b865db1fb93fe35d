import { expect, test } from 'vitest';
import { decide } from '../../controller/decide.js';
import { poolStatusSchema } from '../../model/api/pool-status.js';
import { parsePool } from '../../model/api/schema/pool.js';
import { readText, storedName } from '../support/histories.js';

/** Versions of one BootcNodePool, as the controller of 0.1.0 wrote them. */
const pools = JSON.parse(readText(storedName('0.1.0', 'pools.json')));

test('between them, the stored pools have every field of the memory of 0.1.0', () => {
  const fields = [
    ...['generation', 'seenUntil', 'resolved', 'lookupProblem', 'approvedImages', 'clearedDigest', 'rejectedDigests'],
    ...['skippedNodes', 'abortedGeneration', 'pause', 'rebootId', 'rebootIdUnderWay', 'nodesAtRest', 'refusal'],
  ];

  expect(new Set(pools.flatMap(({ status }) => Object.keys(status.memory)))).toEqual(new Set(fields));
});

// The CRD is generated from this schema, and the API server drops what it lacks.
test.each(pools)('the schema keeps all of stored pool %#', (resource) => {
  expect(poolStatusSchema.parse(resource.status)).toEqual(resource.status);
  expect(parsePool(resource)).toMatchObject({ ok: true, pool: { spec: resource.spec } });
});

test.each(pools)('a controller that learns nothing new writes back the whole memory of stored pool %#', (resource) => {
  const { status } = decide({
    resource,
    pools: new Map([[resource.metadata.name, resource]]),
    cluster: { nodes: [], bootcNodes: new Map() },
    temporal: { problem: 'Temporal does not answer.' },
    nowMs: Date.parse(resource.status.memory.seenUntil),
    tagIntervalMs: 300_000,
  });

  expect(status.memory).toEqual(resource.status.memory);
});
