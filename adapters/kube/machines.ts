import type { Machine } from '../../model/pool/planner/draft.js';
import type { KubeClient } from './client.js';
import { ignoreStatus } from './errors.js';
import { paths } from './paths.js';
import { viewBootcNode, viewNode } from './views.js';

/** Every Node with its BootcNode, read once. For commands that end too soon to need a cache. */
export async function listMachines(kube: KubeClient): Promise<Machine[]> {
  const [nodes, bootcNodes] = await Promise.all([
    kube.list(paths.nodes(), {}, viewNode),
    // A missing CRD is no error, because our cordons must still be found after it is deleted.
    kube.list(paths.bootcNodes(), {}, viewBootcNode).catch(ignoreStatus(404)),
  ]);
  const byName = new Map(bootcNodes?.items.map((bootc) => [bootc.metadata.name, bootc]));
  return nodes.items.map((node) => ({ name: node.name, node, bootc: byName.get(node.name) }));
}
