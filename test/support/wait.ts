import { waitFor } from '../../sandbox/wait.js';

/** Only a test that fails waits this long. Three files share two cores, so one wait can span minutes of others' work. */
const TIMEOUT_MS = 240_000;

/**
 * `eventually(check, { timeoutMs?, what? })` resolves with the first result of `check` that is not false, null or
 * undefined. A check that throws is asked again. One made of assertions alone must end with `return true`.
 */
export const eventually: typeof waitFor = (check, options) => waitFor(check, { timeoutMs: TIMEOUT_MS, ...options });
