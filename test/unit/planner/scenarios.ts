/** Generated fleets, specs and things that happen during a rollout. */
import fc from 'fast-check';

const sometimes = <T>(arbitrary: fc.Arbitrary<T>, oneIn: number) =>
  fc.oneof({ weight: oneIn - 1, arbitrary: fc.constant(undefined) }, { weight: 1, arbitrary });
const rarely = (oneIn: number) => sometimes(fc.constant(true), oneIn);
const amount = fc.constantFrom<number | string>(1, 1, 2, 3, 5, '20%', '50%', '100%');
const order = fc.constantFrom('Fastest', 'Fastest', 'Name', 'OrderedReady');
const faults = ['unstageable', 'undrainable', 'hookFails', 'oldImage', 'notReady', 'dead'] as const;

const machine = fc.record({
  zone: fc.constantFrom('a', 'a', 'b', 'c', undefined),
  controlPlane: rarely(6),
  notReady: rarely(15),
  paused: rarely(20),
  upToDate: rarely(10),
  leftCordoned: rarely(25),
  app: sometimes(fc.constantFrom('web', 'db'), 2),
  stageMs: fc.constantFrom(1_000, 5_000, 40_000),
  drainMs: fc.constantFrom(2_000, 10_000, 45_000),
  rebootMs: fc.constantFrom(20_000, 60_000),
  fault: sometimes(fc.constantFrom(...faults), 7),
  /** Whether the fault also strikes on the way back to the first image. */
  lasting: rarely(3),
});

const rollout = fc.record({
  maxUnavailable: amount,
  maxStaging: amount,
  countAsUnavailable: fc.constantFrom(['NotReady'], ['NotReady'], ['NotReady', 'Cordoned'], []),
  order,
  topologyKey: sometimes(fc.constant(''), 4),
  haltAfterFailures: fc.integer({ min: 1, max: 3 }),
  onFailure: fc.constantFrom('Halt', 'Halt', 'Rollback'),
  batches: fc.array(fc.record({ size: amount, soakSeconds: fc.constantFrom(0, 90) }), { maxLength: 3 }),
  batchPartition: sometimes(fc.nat(2), 3),
  gates: sometimes(fc.constant(['sign-off']), 8),
});

/** In minutes from the start, which is at midnight UTC. */
const span = fc.record({ from: fc.nat(6), minutes: fc.integer({ min: 3, max: 12 }) });

const onNode = ['break', 'mend', 'delete', 'replace', 'leave', 'cordon', 'terminate', 'skip', 'retry'] as const;
const onPool = ['join', 'pause', 'resume', 'approve', 'expedite', 'retarget', 'rollback', 'edit', 'halt'] as const;

const event = fc.record({
  kind: fc.constantFrom(...onNode, ...onPool, 'terminate', 'retarget', 'respell', 'abort' as const),
  atSeconds: fc.nat(300),
  pick: fc.nat(20),
  edit: fc.record({ maxUnavailable: fc.oneof(amount, fc.constantFrom(0, 2)), maxStaging: amount, order }),
});

export const scenario = fc.record({
  machines: fc.array(machine, { minLength: 1, maxLength: 12, size: 'max' }),
  rollout,
  window: sometimes(span, 10),
  freeze: sometimes(span, 5),
  events: fc.array(event, { maxLength: 7, size: 'max' }),
});

export type Scenario = typeof scenario extends fc.Arbitrary<infer Value> ? Value : never;
