export { nodeRollout } from './node/workflow.js';
export type { NodeInput } from './orders.js';
export { poolRollout } from './pool/workflow.js';
