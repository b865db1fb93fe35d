import { defaultPayloadConverter, type Payload, type WorkflowInterceptorsFactory } from '@temporalio/workflow';

/**
 * The SDK decodes a signal before any handler sees it, and fails the workflow task if it cannot. That signal stays in
 * the history, so the workflow would never run again. Here its payload becomes a string, which every handler refuses.
 */
export const interceptors: WorkflowInterceptorsFactory = () => ({
  internals: [
    {
      activate(input, next) {
        for (const { signalWorkflow: signal } of input.activation.jobs ?? []) {
          if (signal?.input && !signal.input.every(isReadable))
            signal.input = [defaultPayloadConverter.toPayload('a payload that is not JSON')];
        }
        next(input);
      },
    },
  ],
});

function isReadable(payload: Payload): boolean {
  try {
    defaultPayloadConverter.fromPayload(payload);
    return true;
  } catch {
    return false;
  }
}
