import { API_VERSION, POOL_KIND } from '../model/api/names.js';

export function poolManifest(name: string, spec: object): object {
  return { apiVersion: API_VERSION, kind: POOL_KIND, metadata: { name }, spec };
}
