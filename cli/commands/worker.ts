export { runWorker as run } from '../../worker/worker.js';
