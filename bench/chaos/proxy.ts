import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { Agent, request, type RequestOptions } from 'node:https';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { findConnection } from '../../adapters/kube/connection.js';
import { kubeconfigOf } from '../../sandbox/control-plane.js';
import { LOOPBACK } from '../../sandbox/server.js';
import { classifyCall, type ApiCall } from './fault-points.js';

/** What to do to one call. With nothing set, it passes. */
export interface CallFault {
  /** Answer with this status, and pass nothing on. */
  refuse?: number;
  /** Runs before the API server gets the call. */
  before?: () => Promise<unknown>;
  /** Runs once the API server has accepted the call, and before the worker hears so. */
  after?: () => Promise<unknown>;
  loseReply?: boolean;
  onAnswer?: (status: number) => unknown;
}

export interface OpenWatch {
  resource: string;
  /** The connection stays open, and nothing more comes. */
  silence(): void;
  /** Ends it as the API server does when its version is too old. */
  expire(): void;
}

/** A loopback proxy between one worker and the sandbox's API server. */
export class ApiProxy {
  readonly watches = new Set<OpenWatch>();
  private readonly agent = new Agent({ keepAlive: true });
  private readonly server = createServer({ keepAliveTimeout: 0 }, (call, reply) => {
    this.relay(call, reply).catch(() => reply.destroy());
  });

  private constructor(
    private readonly upstream: { server: string; credentials: RequestOptions },
    private readonly intercept: (call: ApiCall | undefined) => CallFault,
  ) {}

  /** Writes a kubeconfig that leads through the proxy to `ownKubeconfig`. */
  static async start(kubeconfig: string, ownKubeconfig: string, intercept: ApiProxy['intercept']): Promise<ApiProxy> {
    const connection = await findConnection({ kubeconfig });
    const proxy = new ApiProxy({ server: connection.server, credentials: await connection.credentials() }, intercept);
    await once(proxy.server.listen(0, LOOPBACK), 'listening');
    const server = `http://${LOOPBACK}:${(proxy.server.address() as AddressInfo).port}`;
    await writeFile(ownKubeconfig, kubeconfigOf('chaos', { server }, {}));
    return proxy;
  }

  stop(): void {
    this.server.close().closeAllConnections();
    this.agent.destroy();
  }

  private async relay(call: IncomingMessage, reply: ServerResponse): Promise<void> {
    const { method = 'GET' } = call;
    const { server, credentials } = this.upstream;
    const url = new URL(server + (call.url?.startsWith('/') ? call.url : '/'));
    const body = await text(call);
    const { refuse, before, after, loseReply, onAnswer } = this.intercept(classifyCall(method, url, body));
    if (refuse) return void reply.writeHead(refuse, { 'Retry-After': '1' }).end('Refused by the chaos proxy.');
    await before?.();

    const { accept = '*/*', 'content-type': type = 'application/json', 'user-agent': agent = '' } = call.headers;
    const headers = { ...credentials.headers, accept, 'content-type': type, 'user-agent': agent };
    const answer = await new Promise<IncomingMessage>((resolve, reject) => {
      const length = { 'content-length': Buffer.byteLength(body) };
      request(url, { ...credentials, agent: this.agent, method, headers: { ...headers, ...length } }, resolve)
        .on('error', reject)
        .end(body);
    });
    const { statusCode = 502 } = answer;
    onAnswer?.(statusCode);
    if (url.searchParams.has('watch') && statusCode === 200) return this.stream(url, answer, reply);
    const content = await text(answer);
    if (statusCode < 300) await after?.();
    if (statusCode < 300 && loseReply) reply.destroy();
    else reply.writeHead(statusCode, { 'Content-Type': 'application/json' }).end(content);
  }

  private stream(url: URL, answer: IncomingMessage, reply: ServerResponse): void {
    const detach = (): void => {
      this.watches.delete(watch);
      answer.unpipe(reply).destroy();
    };
    const watch: OpenWatch = {
      resource: url.pathname.slice(url.pathname.lastIndexOf('/') + 1),
      silence: detach,
      expire: () => {
        detach();
        reply.end(`${JSON.stringify({ type: 'ERROR', object: { code: 410, message: 'too old resource version' } })}\n`);
      },
    };
    this.watches.add(watch);
    reply.writeHead(200, { 'Content-Type': 'application/json' }).flushHeaders();
    reply.on('close', detach);
    answer.on('error', () => this.watches.has(watch) && reply.destroy()).pipe(reply);
  }
}
