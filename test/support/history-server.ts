import { once } from 'node:events';
import http2, { type ServerHttp2Stream } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { defaultPayloadConverter } from '@temporalio/common';
import { historyFromJSON } from '@temporalio/common/proto-utils';
import proto from '@temporalio/proto';
import type { RecordedRun } from './histories.js';
import { eventually } from './wait.js';

const messages = proto.temporal.api.workflowservice.v1;
/** A gRPC message follows one byte that says whether it is compressed, and four of length. */
const HEADER_BYTES = 5;

const messageIn = (frame: Buffer) =>
  frame[0] ? gunzipSync(frame.subarray(HEADER_BYTES)) : frame.subarray(HEADER_BYTES);

function reply(stream: ServerHttp2Stream, message: Uint8Array = new Uint8Array()) {
  if (stream.destroyed) return;
  const header = Buffer.alloc(HEADER_BYTES);
  header.writeUInt32BE(message.length, 1);
  stream.respond({ ':status': 200, 'content-type': 'application/grpc' }, { waitForTrailers: true });
  stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': '0' }));
  stream.end(Buffer.concat([header, message]));
}

/**
 * As much of Temporal, on loopback, as a worker needs to answer a query about a recorded run. The SDK's replay takes
 * no queries, and a real server takes no histories. The worker must cache no workflows, and is asked one query at a time.
 */
export async function startHistoryServer() {
  const polls: ServerHttp2Stream[] = [];
  const sessions = [];
  let onAnswer;
  const server = http2.createServer().on('session', (session) => sessions.push(session));
  server.on('stream', async (stream, headers) => {
    stream.on('error', () => undefined);
    const frame = await buffer(stream.iterator({ destroyOnReturn: false }));
    const method = headers[':path'].split('/').at(-1);
    if (method === 'PollWorkflowTaskQueue') return void polls.push(stream);
    if (method === 'RespondQueryTaskCompleted')
      onAnswer(messages.RespondQueryTaskCompletedRequest.decode(messageIn(frame)));
    reply(stream);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,

    async query({ workflowId, history }: RecordedRun, queryType: string) {
      const {
        workflowType,
        taskQueue,
        originalExecutionRunId: runId,
      } = history.events[0].workflowExecutionStartedEventAttributes;
      const lastTask = history.events.findLast((event) => event.workflowTaskCompletedEventAttributes);
      const task = messages.PollWorkflowTaskQueueResponse.fromObject({
        ...{ taskToken: Buffer.from(crypto.randomUUID()), workflowExecution: { workflowId, runId }, workflowType },
        previousStartedEventId: lastTask.workflowTaskCompletedEventAttributes.startedEventId,
        history: historyFromJSON(history),
        workflowExecutionTaskQueue: taskQueue,
        query: { queryType },
      });
      const answered = new Promise<proto.temporal.api.workflowservice.v1.IRespondQueryTaskCompletedRequest>(
        (resolve) => (onAnswer = resolve),
      );
      reply(await eventually(() => polls.pop()), messages.PollWorkflowTaskQueueResponse.encode(task).finish());
      const { queryResult, errorMessage } = await answered;
      if (!queryResult) throw new Error(`The query ${queryType} of ${workflowId} failed: ${errorMessage}`);
      return defaultPayloadConverter.fromPayload(queryResult.payloads[0]);
    },

    /** Ends the worker's open polls, which its shutdown may wait for. */
    endPolls: () => polls.splice(0).forEach((poll) => reply(poll)),

    close() {
      server.close();
      for (const session of sessions) session.destroy();
    },
  };
}
