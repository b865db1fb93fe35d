import type { Rule } from './access.js';
import { API_GROUP } from '../../model/api/names.js';

/** What the controller cannot do without. Like a worker, it also writes Events and reads Secrets where it may. */
export const CONTROLLER_RULES: Rule[] = [
  { group: API_GROUP, resource: 'bootcnodepools', verbs: ['get', 'list', 'watch', 'patch'] },
  { group: API_GROUP, resource: 'bootcnodepools/status', verbs: ['patch'] },
  { group: API_GROUP, resource: 'bootcnodes', verbs: ['get', 'list', 'watch', 'patch', 'delete'] },
  { group: '', resource: 'nodes', verbs: ['get', 'list', 'watch', 'patch'] },
];
