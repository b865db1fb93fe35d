import { API_VERSION } from '../model/api/names.js';
import { POOL_KIND } from '../model/api/schema/pool.js';

export function poolManifest(name: string, spec: object): object {
  return { apiVersion: API_VERSION, kind: POOL_KIND, metadata: { name }, spec };
}
