export { nodeRollout } from './node/workflow.js';
export { poolRollout } from './pool/workflow.js';
