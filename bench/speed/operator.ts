import { paths } from '../../adapters/kube/paths.js';
import type { KubeObject } from '../../model/kube/objects.js';
import { waitFor } from '../../sandbox/wait.js';
import { startContainer } from '../container/container.js';
import { pathIn } from '../other-programs.js';
import { manifestFor, type BenchCluster } from './cluster.js';
import { time, type Timing } from './timing.js';

const TIMEOUT_MS = 900_000;
const POLL_MS = 100;
const LOG_SHOWN = 2_000;

type Node = KubeObject & { spec: { unschedulable?: boolean } };

/** bootc-operator's own controller, with its defaults. It is timed from its pool's creation to its last uncordon. */
export async function rollOperator(cluster: BenchCluster, slots: number): Promise<Timing> {
  const { sandbox, fleet, image } = cluster;
  const { kube, kubeconfig } = sandbox;
  let log = '';
  const controller = await startContainer({
    program: pathIn('BOOTC_ROLLOUT_OPERATOR_CONTROLLER'),
    args: ['--allow-insecure-registry'],
    kubeconfig,
    ports: [new URL(`http://${image.ref}`).port],
    log: (text) => (log += text),
  });
  const isDone = async (): Promise<boolean> => {
    if (fleet.nodes.some(({ bootedDigest }) => bootedDigest !== image.digest)) return false;
    const cordoned = (await kube.get<{ items: Node[] }>(paths.nodes())).items.find(({ spec }) => spec.unschedulable);
    if (cordoned) throw new Error(`${cordoned.metadata.name} is still cordoned.`);
    return true;
  };
  try {
    await waitFor(() => log.includes('Starting workers'), { what: "bootc-operator's controller to start" });
    return await time(cluster, slots, async () => {
      await kube.create(paths.pools(), manifestFor(cluster, { maxUnavailable: slots }));
      await waitFor(isDone, { timeoutMs: TIMEOUT_MS, longestIntervalMs: POLL_MS, what: "bootc-operator's rollout" });
    });
  } catch (cause) {
    throw new Error(`bootc-operator did not finish. Its log ends:\n${log.slice(-LOG_SHOWN)}`, { cause });
  } finally {
    await controller.stop('SIGKILL');
  }
}
