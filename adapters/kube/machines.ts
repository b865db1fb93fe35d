import type { BootcNode } from '../../model/api/bootc-node.js';
import type { NodeView } from '../../model/kube/cluster.js';
import type { KubeClient } from './client.js';
import { hasStatus } from './errors.js';
import { paths } from './paths.js';
import { viewBootcNode, viewNode } from './views.js';

export interface Machine {
  node: NodeView;
  bootc: BootcNode | undefined;
}

/** Every Node with its BootcNode, read once. For commands that end too soon to need a cache. */
export async function listMachines(kube: KubeClient): Promise<Machine[]> {
  const [nodes, bootcNodes] = await Promise.all([kube.list(paths.nodes(), {}, viewNode), listBootcNodes(kube)]);
  const byName = new Map(bootcNodes.map((bootc) => [bootc.metadata.name, bootc]));
  return nodes.items.map((node) => ({ node, bootc: byName.get(node.name) }));
}

/** A missing CRD gives an empty list, because our cordons must still be found after it is deleted. */
async function listBootcNodes(kube: KubeClient): Promise<BootcNode[]> {
  try {
    return (await kube.list(paths.bootcNodes(), {}, viewBootcNode)).items;
  } catch (error) {
    if (hasStatus(error, 404)) return [];
    throw error;
  }
}
