import { API_VERSION } from '../model/names.js';
import { POOL_KIND } from '../model/pool-schema.js';

export function poolManifest(name: string, spec: object): object {
  return { apiVersion: API_VERSION, kind: POOL_KIND, metadata: { name }, spec };
}
