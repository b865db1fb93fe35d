import { once } from 'node:events';
import http, { type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

export interface Received {
  method: string;
  url: string;
  headers: IncomingHttpHeaders;
  body: string;
}

export type Handler = (request: Received, response: ServerResponse) => unknown;

/** A server on loopback that records its requests, and closes with the test that started it, or with `atEnd`. */
export async function serveInTest(handle: Handler, tls?: { key: string; cert: string }, atEnd = onTestFinished) {
  const requests: Received[] = [];
  const server = tls ? https.createServer(tls) : http.createServer();
  server.on('request', async (request, response) => {
    const { method, url, headers } = request;
    const received = { method, url, headers, body: await text(request) };
    requests.push(received);
    await handle(received, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  atEnd(() => void server.close().closeAllConnections());
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { server, requests, host, url: `${tls ? 'https' : 'http'}://${host}` };
}

export function answer(status: number, body: string | object = '', headers = {}): Handler {
  return (_, response) =>
    response.writeHead(status, headers).end(typeof body === 'string' ? body : JSON.stringify(body));
}

export const hang: Handler = () => undefined;

export const streamForEver: Handler = (_, response) => {
  const more = () => response.write(Buffer.alloc(1 << 16, ' '), (error) => error || setImmediate(more));
  more();
};
