import { paths } from '../../adapters/kube/paths.js';
import { denyByPolicy } from '../../sandbox/admission.js';
import { eventually } from './wait.js';

const PROBE = 'example.com/probe';

/** Has the API server refuse those writes to the fixture's objects for which the CEL is true. Returns the way back. */
export async function refuse(kube, { pool, names }, resource: string, cel: string, deny = denyByPolicy) {
  const isOurs = `request.?name.orValue('').startsWith('${pool}-') || request.?namespace.orValue('') == '${pool}'`;
  const isProbe = `object != null && '${PROBE}' in object.metadata.?labels.orValue({})`;
  const when = `(${isOurs}) && (${isProbe} || (request.resource.resource == '${resource}' && (${cel})))`;
  const allow = await deny(kube, { name: pool, when });

  const isInForce = () =>
    kube.patch(paths.nodes(names[0]), { metadata: { labels: { [PROBE]: '' } } }, { dryRun: 'All' }).then(
      () => false,
      (error) => error.status >= 422,
    );
  await eventually(isInForce);
  return async () => {
    await allow();
    await eventually(async () => !(await isInForce()));
  };
}
