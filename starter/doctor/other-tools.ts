import type { KubeClient } from '../../adapters/kube/client.js';
import { paths } from '../../adapters/kube/paths.js';
import { viewPod, type RawPod } from '../../adapters/kube/views.js';
import { nameOf } from '../../model/kube/cluster.js';
import { isLive } from '../../model/kube/drain.js';
import { ok, warning, type CheckResult } from './finding.js';

/** Other tools that drain and reboot nodes, and that no budget of ours binds. Their labels vary with the installer. */
const TOOLS = [
  {
    name: 'kured',
    image: /(^|\/)kured([:@]|$)/,
    fix: "Remove it, or keep its DaemonSet off the pools' nodes. spec.rollout.rebootOnRequest does its work.",
  },
  {
    name: "bootc-operator's controller",
    image: /(^|\/)bootc-operator([:@]|$)/,
    // Its daemon runs from the same image, and can work for us.
    controller: 'ReplicaSet',
    fix: 'Scale its Deployment to 0, or it will act on the same pools and BootcNodes.',
  },
];

export async function checkOtherTools(kube: KubeClient): Promise<CheckResult[]> {
  const { items } = await kube.list(paths.pods(), {}, (raw: RawPod) => {
    const pod = viewPod(raw);
    const runs = ({ image, controller }: (typeof TOOLS)[number]): boolean =>
      raw.spec.containers.some((each) => image.test(each.image ?? '')) &&
      (!controller || pod.controller?.kind === controller);
    return { pod: nameOf(pod), tool: isLive(pod) ? TOOLS.find(runs) : undefined };
  });
  const results = TOOLS.flatMap((tool) => {
    const found = items.find((each) => each.tool === tool);
    return found
      ? warning(`${tool.name} also reboots nodes here, outside every budget: pod ${found.pod}.`, tool.fix)
      : [];
  });
  return results.length > 0 ? results : [ok("Neither kured nor bootc-operator's controller is running.")];
}
