import type { ServerResponse } from 'node:http';
import { onTestFinished } from 'vitest';
import { KubeClient, type ClientOptions } from '../../adapters/kube/client.js';
import { answer, serveInTest, type Handler, type Received } from './http-server.js';

export const queryOf = ({ url }: Received) => Object.fromEntries(new URL(url, 'http://any').searchParams);
export const throttle = (seconds = 0) => answer(429, 'Too many requests', { 'retry-after': `${seconds}` });
export const objectAt = (name: string, version: number) => ({ metadata: { name, resourceVersion: `${version}` } });
export const listAt = (version: number, items: object[] = [], next?: string) =>
  answer(200, { items, metadata: { resourceVersion: `${version}`, continue: next } });

/** A client, and a stand-in for its API server that keeps each watch open for the test to write to. */
export async function mockApi(handle: Handler, options?: ClientOptions) {
  const watches: { query: Record<string, string>; response: ServerResponse; send: (event: object) => void }[] = [];
  const { url, requests } = await serveInTest((request, response) => {
    const query = queryOf(request);
    if (!query.watch) return handle(request, response);
    watches.push({ query, response, send: (event) => void response.write(`${JSON.stringify(event)}\n`) });
  });
  const kube = new KubeClient({ server: url, credentials: async () => ({}) }, options);
  onTestFinished(() => kube.close());
  const lists = () => requests.filter((request) => queryOf(request).limit === '500').length;
  return { kube, url, requests, watches, lists };
}
