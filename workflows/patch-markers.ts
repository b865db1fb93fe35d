import type { WorkflowInterceptorsFactory } from '@temporalio/workflow';

/**
 * A worker that takes over an unfinished workflow task runs it together with the next. If the commands then begin with
 * an update's acceptance, a replay parts the two tasks again, and `patched` in the first cannot see its marker in the
 * second. So when an update comes with other work, patch markers go first.
 */
export const interceptors: WorkflowInterceptorsFactory = () => {
  let markersGoFirst = false;
  return {
    internals: [
      {
        activate(input, next) {
          const jobs = input.activation.jobs ?? [];
          markersGoFirst = jobs.some(({ doUpdate }) => doUpdate) && jobs.some(({ doUpdate }) => !doUpdate);
          next(input);
        },
        concludeActivation({ commands }, next) {
          const markers = markersGoFirst ? commands.filter(({ setPatchMarker }) => setPatchMarker) : [];
          return next({ commands: [...markers, ...commands.filter((command) => !markers.includes(command))] });
        },
      },
    ],
  };
};
