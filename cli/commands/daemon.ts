import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { KubeClient } from '../../adapters/kube/client.js';
import { findConnection, type ClusterChoice } from '../../adapters/kube/connection.js';
import { Informer } from '../../adapters/kube/informer.js';
import { paths } from '../../adapters/kube/paths.js';
import { Daemon } from '../../daemon/daemon.js';
import { createLog } from '../../daemon/log.js';
import { RealHost } from '../../daemon/real-host.js';
import type { BootcNode } from '../../model/api/bootc-node.js';
import { messageOf } from '../../model/text/text.js';

const NODE_NAME_PATTERN = /^[a-z0-9][a-z0-9.-]*$/;
/** Well inside a pod's default grace period. */
const STOP_WITHIN_MS = 10_000;

interface DaemonOptions extends ClusterChoice {
  hostRoot: string;
  direct: boolean;
  maskUpdateTimer: boolean;
}

/** Runs the daemon until SIGTERM or SIGINT. */
export async function run(options: DaemonOptions): Promise<void> {
  const name = process.env.NODE_NAME ?? '';
  if (!NODE_NAME_PATTERN.test(name)) throw new Error('Set NODE_NAME to the name of this Kubernetes node.');
  const log = createLog(name);
  const kube = new KubeClient(await findConnection(options, { isService: true }));
  const host = new RealHost(options.hostRoot, options.direct);
  const daemon = new Daemon({ host, kube, log, maskUpdateTimer: options.maskUpdateTimer });

  const informer = new Informer<BootcNode>(kube, {
    path: paths.bootcNodes(),
    query: { fieldSelector: `metadata.name=${name}` },
    keep: (node) => node,
    onChange: (node) => daemon.deliver(node),
    onError: (error) => log('warn', messageOf(error)),
  });
  // A BootcNode that was deleted while no daemon ran gives no event, but leaves things to tidy up.
  informer.ready().then(
    () => daemon.deliver(informer.get(name)),
    () => undefined,
  );
  log('info', `Watching the BootcNode ${name}.`);

  await Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);
  informer.stop();
  const stopped = daemon.stop().catch((error) => log('warn', messageOf(error)));
  await Promise.race([stopped, sleep(STOP_WITHIN_MS, undefined, { ref: false })]);
  host.close();
  kube.close();
}
