import { execFile } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { join } from 'node:path';
import { promisify } from 'node:util';
import pLimit from 'p-limit';
import { Informer } from '../../adapters/kube/informer.js';
import { paths } from '../../adapters/kube/paths.js';
import { daemonIs, hasDigest, type BootcNode } from '../../model/api/bootc-node.js';
import { API_VERSION, MANAGED_LABEL } from '../../model/api/names.js';
import { findPrograms } from '../../sandbox/programs/index.js';
import { time, type Timing } from './timing.js';
import type { BenchCluster } from './cluster.js';

const DRAIN_FLAGS = ['--ignore-daemonsets', '--delete-emptydir-data', '--force'];

/** bootc-operator's algorithm at its best: stage everywhere, slots in name order, kubectl's drain, and no other delay. */
export async function rollBaseline(cluster: BenchCluster, slots: number): Promise<Timing> {
  const { sandbox, names, image } = cluster;
  const { kube } = sandbox;
  const { kubectl } = await findPrograms(['kubectl']);
  const connection = [`--kubeconfig=${sandbox.kubeconfig}`, `--cache-dir=${join(sandbox.dir, 'kubectl')}`];
  const changes = new EventEmitter();
  const bootcNodes = new Informer<BootcNode>(kube, {
    path: paths.bootcNodes(),
    keep: (bootcNode) => bootcNode,
    onChange: (now) => now && changes.emit(now.metadata.name),
  });
  const until = async (name: string, test: (bootcNode: BootcNode) => boolean): Promise<void> => {
    for (let now = bootcNodes.get(name); !now || !test(now); now = bootcNodes.get(name)) await once(changes, name);
  };
  const stage = async (name: string): Promise<void> => {
    const spec = { desiredImage: image.pinned, desiredImageState: 'Staged' };
    await kube.create(paths.bootcNodes(), { apiVersion: API_VERSION, kind: 'BootcNode', metadata: { name }, spec });
    await kube.patch(paths.nodes(name), { metadata: { labels: { [MANAGED_LABEL]: '' } } });
  };
  const update = async (name: string): Promise<void> => {
    await until(name, (bootcNode) => daemonIs('Staged', bootcNode));
    await kube.patch(paths.nodes(name), { spec: { unschedulable: true } });
    await promisify(execFile)(kubectl, [...connection, 'drain', name, ...DRAIN_FLAGS]);
    await kube.patch(paths.bootcNodes(name), { spec: { desiredImageState: 'Booted' } });
    await until(name, ({ status }) => hasDigest(status?.booted, [image.digest]));
    await kube.patch(paths.nodes(name), { spec: { unschedulable: null } });
  };
  try {
    return await time(cluster, slots, async () => {
      await Promise.all(names.map(stage));
      const slot = pLimit(slots);
      await Promise.all(names.map((name) => slot(update, name)));
    });
  } finally {
    bootcNodes.stop();
  }
}
