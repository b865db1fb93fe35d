/** Real admission policies and webhooks that stop some writes. Each function returns the way to remove its own. */
import { createServer, type AddressInfo } from 'node:net';
import { once } from 'node:events';
import type { KubeClient } from '../adapters/kube/client.js';
import { ignoreStatus } from '../adapters/kube/errors.js';
import { LOOPBACK } from './server.js';

const ADMISSION = '/apis/admissionregistration.k8s.io/v1';

export interface AdmissionOptions {
  name: string;
  /** CEL that is true of the writes to stop, among those to Nodes and BootcNodes and evictions. */
  when: string;
}

const RULES = [
  {
    apiGroups: ['*'],
    apiVersions: ['*'],
    operations: ['CREATE', 'UPDATE', 'DELETE'],
    resources: ['nodes', 'bootcnodes', 'pods/eviction'],
  },
];

/** The API server answers 422. It takes about a second to begin and to end. */
export async function denyByPolicy(kube: KubeClient, { name, when }: AdmissionOptions): Promise<() => Promise<void>> {
  const spec = {
    matchConstraints: { resourceRules: RULES },
    validations: [{ expression: `!(${when})`, message: 'Not today.' }],
  };
  const objects = {
    validatingadmissionpolicies: spec,
    validatingadmissionpolicybindings: { policyName: name, validationActions: ['Deny'] },
  };
  for (const [resource, spec] of Object.entries(objects)) await create(kube, resource, { metadata: { name }, spec });
  return async () => {
    for (const resource of Object.keys(objects).reverse()) await kube.delete(`${ADMISSION}/${resource}/${name}`);
  };
}

/** The API server answers 500, because the webhook hangs up on it, or with `isHung` says nothing for 10 s. */
export async function denyByDeadWebhook(
  kube: KubeClient,
  { name, when, isHung }: AdmissionOptions & { isHung?: boolean },
): Promise<() => Promise<void>> {
  const server = createServer((socket) =>
    isHung ? socket.on('error', () => undefined).unref() : socket.destroy(),
  ).unref();
  await once(server.listen(0, LOOPBACK), 'listening');
  const webhook = {
    name: 'dead.example.com',
    clientConfig: { url: `https://${LOOPBACK}:${(server.address() as AddressInfo).port}` },
    rules: RULES,
    matchConditions: [{ name: 'chosen', expression: when }],
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
  };
  await create(kube, 'validatingwebhookconfigurations', { metadata: { name }, webhooks: [webhook] });
  return async () => {
    await kube.delete(`${ADMISSION}/validatingwebhookconfigurations/${name}`);
    server.close();
  };
}

/** May be repeated after a lost answer. */
async function create(kube: KubeClient, resource: string, object: object): Promise<void> {
  await kube.create(`${ADMISSION}/${resource}`, object).catch(ignoreStatus(409));
}
