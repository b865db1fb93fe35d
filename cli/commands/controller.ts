export { runController as run } from '../../controller/controller.js';
