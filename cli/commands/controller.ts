export { runController as run } from '../../starter/controller/controller.js';
