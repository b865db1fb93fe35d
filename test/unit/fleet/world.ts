/** Simulated fleets for tests of the planner. */
import { describeProblems } from '../../../model/api/problems.js';
import { parseFleet } from '../../../model/api/schema/fleet.js';
import { fleetReportOf, fleetStatusOf } from '../../../model/fleet/views.js';
import { FleetSimulation } from '../../../model/simulation/fleet.js';
import { fleetManifest } from '../../../sandbox/clusters.js';
import { image, pinned, START_MS } from '../../support/model.js';

export const [OLD, A, B, C] = ['0', 'a', 'b', 'c'].map((digit) => image(digit).digest);
export const HOUR = 3600;

export const stage = (name: string, more = {}) => ({
  name,
  clusterSelector: { matchLabels: { stage: name } },
  ...more,
});

/** A cluster `prod-2` is in the stage `prod`. */
function fleetOf(names: string[], spec: object, digest = A) {
  const clusters = names.map((name) => ({
    name,
    labels: { stage: name.replace(/-\d+$/, '') },
    kubeconfigSecretRef: { namespace: 'fleet', name },
  }));
  const parsed = parseFleet(
    fleetManifest('os', { image: { ref: pinned({ ...image('0'), digest }) }, clusters, ...spec }),
  );
  if (!parsed.ok) throw new Error(describeProblems(parsed.problems));
  return parsed.fleet;
}

/** Each cluster has one pool of two waves of a minute, unless `clusters` gives it other pools. */
export function world(clusters: Record<string, object | object[]>, spec: object, { script = {}, options = {} } = {}) {
  const names = Object.keys(clusters);
  const requests = [];
  let passes = 0;
  const simulation = new FleetSimulation(
    fleetOf(names, spec),
    START_MS,
    { onRequest: (job) => requests.push(job), onPass: () => passes++, ...script },
    options,
  );
  for (const [name, pools] of Object.entries(clusters)) {
    const cluster = simulation.addCluster(name);
    for (const pool of [pools].flat())
      simulation.addPool(cluster, { name: 'workers', digest: OLD, waves: 2, waveMs: 60_000, ...pool });
  }
  const status = () => fleetStatusOf(simulation.state);
  let updates = 0;
  return {
    simulation,
    requests,
    status,
    passes: () => passes,
    seconds: () => (simulation.nowMs - START_MS) / 1000,
    report: () => fleetReportOf(simulation.state),
    reasons: () => status().waits.map(({ reason }) => reason),
    phases: () => Object.fromEntries(status().clusters.map(({ name, phase }) => [name, phase])),
    pool: (name: string, index = 0) => simulation.clusters.get(name).pools[index],
    /** What each cluster runs, or `mixed`. */
    images: () =>
      names.map((name) => {
        const found = new Set(simulation.clusters.get(name).pools.flatMap((pool) => pool.images));
        return found.size === 1 ? [...found][0] : 'mixed';
      }),
    setOnline: (name: string, isOnline: boolean) => simulation.setOnline(simulation.clusters.get(name), isOnline),
    /** Returns the answer. */
    ask(name: string, payload = {}) {
      simulation.deliver({ kind: 'signal', name, payload });
      simulation.run(() => true);
      return status().requests?.at(-1);
    },
    edit(changes: object, digest = A) {
      const manifest = fleetOf(names, { ...spec, ...changes }, digest);
      simulation.deliver({ kind: 'update', id: ++updates, manifest, options: {} });
    },
    /** Lets this much time pass, or less if `isEnough`. Returns the phase. */
    run(seconds = 24 * HOUR, isEnough = () => false) {
      let isOver = false;
      const cancel = simulation.after(seconds * 1000, () => (isOver = true));
      simulation.run(() => isOver || isEnough());
      cancel();
      return status().phase;
    },
  };
}

/** Has the pool publish something else than the model would. */
export function alter(pool, change) {
  const resource = Object.getPrototypeOf(pool).resource.bind(pool);
  pool.resource = () => {
    const found = resource();
    change?.(found.status);
    return found;
  };
  pool.onChange();
}
