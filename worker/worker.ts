import { setFlagsFromString } from 'node:v8';
import { NativeConnection } from '@temporalio/worker';
import { createActivities } from '../activities/index.js';
import { Services } from '../activities/services.js';
import { serveHealth, type HealthOptions } from '../adapters/health-server.js';
import { readClusterUidWithin } from '../adapters/kube/access.js';
import { KubeClient } from '../adapters/kube/client.js';
import { findConnection, type ClusterChoice } from '../adapters/kube/connection.js';
import { createLogger } from '../adapters/log.js';
import { registrySettingsFromEnv } from '../adapters/registry/index.js';
import { connectToTemporal, temporalSettings } from '../adapters/temporal.js';
import { waitForTemporal } from '../adapters/temporal-wait.js';
import { workerIdentity } from '../adapters/worker-identity.js';
import { messageOf } from '../model/text/text.js';
import { installLogger } from './logging.js';
import { Metrics } from './metrics.js';
import { pollTaskQueues } from './task-queues.js';
import { requireTemporalVersion } from './temporal-version.js';

/** A worker starts without its cluster's UID, because `pause` and `abort` need it while the API server is away. */
const CLUSTER_UID_TIMEOUT_MS = 3_000;

/** Runs until SIGINT or SIGTERM. Its activities then fail at once, and so pass to another worker. */
export async function runWorker(options: HealthOptions & ClusterChoice): Promise<void> {
  // With memory to spare, V8 lets a heap grow to four times its live size between collections.
  setFlagsFromString('--heap-growing-percent=20');
  // For the threads that run workflows, which start later and would each keep 32 MB or more for new objects.
  setFlagsFromString('--max-semi-space-size=4');
  const logger = createLogger('worker');
  const registry = registrySettingsFromEnv(process.env);
  const kube = new KubeClient(await findConnection(options, { isService: true }));
  const settings = temporalSettings();
  const health = await serveHealth(options);
  if (!(await waitForTemporal(settings, logger))) return kube.close();
  const temporal = await connectToTemporal(settings);
  await requireTemporalVersion(temporal);
  // Not sooner: this starts the native runtime, which would keep a worker with a bad setting from exiting.
  installLogger(logger);
  const connection = await NativeConnection.connect(settings.connectionOptions);
  const metrics = new Metrics(temporal);
  kube.onRequest = (method) => metrics.kubeRequests.inc({ method });
  const name = process.env.BOOTC_ROLLOUT_CLUSTER_NAME || options.context || kube.server;
  const services = new Services(kube, temporal, registry, metrics, name);
  try {
    const uid = await readClusterUidWithin(kube, CLUSTER_UID_TIMEOUT_MS).catch((error: unknown) => {
      logger.warn(`Clients cannot learn from this worker which cluster it serves. ${messageOf(error)}`);
      return undefined;
    });
    const { namespace, connectionOptions } = settings;
    const identity = workerIdentity({ name, uid });
    await pollTaskQueues({ connection, identity, namespace, activities: createActivities(services) }, (isPolling) => {
      health.isReady = isPolling;
      health.metrics = metrics.registry;
      logger.info({ temporal: connectionOptions.address, namespace, cluster: kube.server }, 'worker ready');
    });
  } finally {
    services.stop();
    kube.close();
    await Promise.allSettled([connection.close(), temporal.connection.close()]);
  }
}
