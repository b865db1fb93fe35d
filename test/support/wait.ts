/**
 * `eventually(check, { timeoutMs?, what? })` resolves with the first result of `check` that is not false, null or
 * undefined. A check that throws is asked again. One made of assertions alone must end with `return true`.
 */
export { waitFor as eventually } from '../../sandbox/wait.js';
