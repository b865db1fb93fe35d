import { paths } from '../../adapters/kube/paths.js';
import { eventually } from './wait.js';

const ADMISSION = '/apis/admissionregistration.k8s.io/v1';
const PROBE = 'example.com/probe';

/** Has the API server refuse those writes to the fixture's objects for which the CEL is true. Returns the way back. */
export async function refuse(kube, { pool, names }, resource: string, cel: string) {
  const metadata = { name: pool };
  const resources = ['nodes', 'bootcnodes', 'pods/eviction'];
  const resourceRules = [
    { apiGroups: ['*'], apiVersions: ['*'], operations: ['CREATE', 'UPDATE', 'DELETE'], resources },
  ];
  const ours = `request.name.startsWith('${pool}') || (has(request.namespace) && request.namespace == '${pool}')`;
  const validations = [
    { expression: `!(request.resource.resource == '${resource}' && (${cel}))`, message: 'Not today.' },
    { expression: `object == null || !('${PROBE}' in object.metadata.?labels.orValue({}))` },
  ];
  const spec = {
    matchConstraints: { resourceRules },
    matchConditions: [{ name: 'ours', expression: ours }],
    validations,
  };
  await kube.create(`${ADMISSION}/validatingadmissionpolicies`, { metadata, spec });
  const binding = { policyName: pool, validationActions: ['Deny'] };
  await kube.create(`${ADMISSION}/validatingadmissionpolicybindings`, { metadata, spec: binding });

  const isInForce = () =>
    kube.patch(paths.nodes(names[0]), { metadata: { labels: { [PROBE]: '' } } }, { dryRun: 'All' }).then(
      () => false,
      (error) => error.status === 422,
    );
  await eventually(isInForce);
  return async () => {
    await kube.delete(`${ADMISSION}/validatingadmissionpolicybindings/${pool}`);
    await eventually(async () => !(await isInForce()));
  };
}
