import type { WorkflowInterceptorsFactory } from '@temporalio/workflow';
import { getActivator } from '@temporalio/workflow/internal';

let isResetTask = false;
let handler: (() => void) | undefined;

/** Calls `onReset` at the point of the history to which someone has reset this workflow. */
export function setResetHandler(onReset: () => void): void {
  handler = onReset;
  if (isResetTask) onReset();
}

/** A new random seed is the one sign of a reset that a workflow gets, and a replay gets it at the same point. */
export const interceptors: WorkflowInterceptorsFactory = () => {
  let seed = getActivator().randomnessSeed;
  return {
    internals: [
      {
        activate(input, next) {
          isResetTask = getActivator().randomnessSeed !== seed;
          seed = getActivator().randomnessSeed;
          if (isResetTask) handler?.();
          next(input);
        },
      },
    ],
  };
};
