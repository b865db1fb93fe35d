export { nodeRollout } from './node.js';
export { poolRollout } from './pool.js';
