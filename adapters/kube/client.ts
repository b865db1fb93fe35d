import { setMaxListeners } from 'node:events';
import type { Agent, IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../../model/kube/objects.js';
import { messageOf } from '../../model/text/text.js';
import { findConnection, type ClusterChoice, type Connection, type Credentials } from './connection.js';
import { errorFromReply, hasStatus, ignoreStatus, KubeError } from './errors.js';

// An `import` would also load Node's WebSocket client, which is 10 MB of the daemon's memory on Node 24.
const http = process.getBuiltinModule('node:http');

const REQUEST_TIMEOUT_MS = 15_000;
const CREDENTIALS_MAX_AGE_MS = 60_000;
/** As in client-go. */
const MAX_REPEATS = 10;
/** To give up on a later page of a list is to read the earlier ones again, so it may be throttled for longer. */
const MAX_PAGE_THROTTLE_MS = 60_000;
const PAGE_SIZE = 500;
const MAX_LIST_RESTARTS = 3;
/** Calls beyond this queue up, so that a thousand waiting nodes do not mean a thousand TLS handshakes. */
const MAX_CALL_SOCKETS = 32;
/** The server ends each watch after this long, so a longer silence means that the connection is dead. */
const WATCH_SECONDS = 30;
const WATCH_SILENCE_MS = (WATCH_SECONDS + 5) * 1000;

export type Query = Record<string, string>;

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

interface Call {
  method: string;
  path: string;
  query?: Query;
  body?: unknown;
  contentType?: string;
  signal?: AbortSignal;
  /** How long it may wait in all for a server that sends Retry-After. */
  maxThrottleMs?: number;
}

export interface ClientOptions {
  /**
   * Throttled writes are sent again, as reads are. Services leave this off and try again themselves: an activity must
   * ask Temporal before each write whether it is still wanted.
   */
  repeatsWrites?: boolean;
}

/** The API server, with timeouts, kept-alive connections and one error type. */
export class KubeClient {
  readonly server: string;
  /** Called for each request, watches included. */
  onRequest?: (method: string) => void;
  private readonly transport: typeof http | typeof https;
  private readonly callAgent: Agent;
  private readonly watchAgent: Agent;
  private readonly closing = new AbortController();
  private credentials?: { options: Promise<Credentials>; expiresAtMs: number };

  constructor(
    private readonly connection: Connection,
    private readonly options: ClientOptions = {},
  ) {
    this.server = connection.server.replace(/\/$/, '');
    this.transport = this.server.startsWith('http:') ? http : https;
    this.callAgent = new this.transport.Agent({ keepAlive: true, maxSockets: MAX_CALL_SOCKETS });
    this.watchAgent = new this.transport.Agent({ keepAlive: true });
    setMaxListeners(0, this.closing.signal);
  }

  /** A client of the same server, whose calls do not queue behind this one's. Close it too. */
  withOwnSockets(): KubeClient {
    const client = new KubeClient({ ...this.connection, close: undefined }, this.options);
    client.onRequest = (method) => this.onRequest?.(method);
    return client;
  }

  get<T>(path: string, query?: Query): Promise<T> {
    return this.call({ method: 'GET', path, query });
  }

  /** Like `get`, but a missing object is `undefined`. */
  find<T>(path: string): Promise<T | undefined> {
    return this.get<T>(path).catch(ignoreStatus(404));
  }

  /** Every page of one consistent list. `keep` shrinks each object before the next page is read. */
  async list<T, Kept = T>(
    path: string,
    query: Query = {},
    keep: (object: T) => Kept = (object) => object as unknown as Kept,
  ): Promise<{ items: Kept[]; resourceVersion: string }> {
    type Page = { items: T[]; metadata: { resourceVersion: string; continue?: string } };
    let items: Kept[] = [];
    let token: string | undefined;
    for (let restarts = 0; ;) {
      try {
        const page: Page = await this.call({
          method: 'GET',
          path,
          query: { ...query, limit: `${PAGE_SIZE}`, ...(token && { continue: token }) },
          maxThrottleMs: token ? MAX_PAGE_THROTTLE_MS : undefined,
        });
        for (const object of page.items) items.push(keep(object));
        token = page.metadata.continue;
        if (!token) return { items, resourceVersion: page.metadata.resourceVersion };
      } catch (error) {
        if (!hasStatus(error, 410) || ++restarts > MAX_LIST_RESTARTS) throw error;
        [items, token] = [[], undefined];
      }
    }
  }

  create<T>(path: string, body: object, query?: Query): Promise<T> {
    return this.call({ method: 'POST', path, body, query });
  }

  replace<T>(path: string, body: object): Promise<T> {
    return this.call({ method: 'PUT', path, body });
  }

  /** A JSON merge patch. Put `metadata.resourceVersion` in it to make it conditional. */
  patch<T>(path: string, body: object, query?: Query): Promise<T> {
    return this.call({ method: 'PATCH', path, body, query, contentType: 'application/merge-patch+json' });
  }

  /** Server-side apply. */
  apply<T>(path: string, body: object, fieldManager: string, query?: Query): Promise<T> {
    const contentType = 'application/apply-patch+yaml';
    return this.call({ method: 'PATCH', path, body, query: { ...query, fieldManager }, contentType });
  }

  /** An object that is already gone is not an error. */
  async delete(path: string, options: object = {}): Promise<void> {
    await this.call({ method: 'DELETE', path, body: options }).catch(ignoreStatus(404));
  }

  /** One watch request. It ends when the server closes it, and throws on silence or an `ERROR` event. */
  async *watch<T extends KubeObject>(path: string, query: Query, signal?: AbortSignal): AsyncGenerator<WatchEvent<T>> {
    const watchQuery = { timeoutSeconds: `${WATCH_SECONDS}`, ...query, watch: 'true', allowWatchBookmarks: 'true' };
    const reply = await this.open(
      { method: 'GET', path, query: watchQuery, signal },
      this.watchAgent,
      WATCH_SILENCE_MS,
    );
    let partial = '';
    for await (const chunk of this.chunksOf(reply)) {
      const lines = (partial + chunk).split('\n');
      partial = lines.pop() ?? '';
      for (const line of lines) {
        const event = JSON.parse(line) as WatchEvent<T> | { type: 'ERROR'; object: { code: number } };
        if (event.type === 'ERROR') throw errorFromReply(event.object.code, JSON.stringify(event.object));
        yield event;
      }
    }
  }

  close(): void {
    this.closing.abort();
    this.connection.close?.();
    this.callAgent.destroy();
    this.watchAgent.destroy();
  }

  private async call<T>(call: Call): Promise<T> {
    const reply = await this.open(call, this.callAgent, REQUEST_TIMEOUT_MS);
    const body = await text(this.chunksOf(reply));
    try {
      return JSON.parse(body) as T;
    } catch {
      throw new KubeError(`${this.server} did not answer with JSON. Is it a Kubernetes API server?`, 0);
    }
  }

  /** As client-go does, it sends the same request again after a 429 or 5xx that has a Retry-After. */
  private async open(call: Call, agent: Agent, silenceMs: number): Promise<IncomingMessage> {
    const mayRepeat = isRead(call) || this.options.repeatsWrites;
    let leftMs = call.maxThrottleMs ?? REQUEST_TIMEOUT_MS;
    for (let repeats = 0; ; repeats++) {
      try {
        return await this.send(call, agent, silenceMs);
      } catch (error) {
        const waitMs = throttleMsOf(error);
        if (!mayRepeat || repeats === MAX_REPEATS || waitMs === undefined || waitMs > leftMs) throw error;
        leftMs -= waitMs;
        const { signal } = this.closing;
        await sleep(waitMs, undefined, { signal }).catch(() => undefined);
        if (signal.aborted) throw error;
      }
    }
  }

  private async send(call: Call, agent: Agent, silenceMs: number): Promise<IncomingMessage> {
    const query = call.query ? `?${new URLSearchParams(call.query).toString()}` : '';
    // With a string, Node would encode the headers as UTF-8 a second time.
    const body = call.body === undefined ? undefined : Buffer.from(JSON.stringify(call.body));
    this.onRequest?.(call.method);
    let reply: IncomingMessage;
    try {
      const credentials = await this.currentCredentials();
      const headers = {
        ...credentials.headers,
        Accept: 'application/json',
        'User-Agent': 'bootc-rollout',
        ...(body && {
          'Content-Type': call.contentType ?? 'application/json',
          'Content-Length': body.length,
        }),
      };
      const options = { agent, ...credentials, headers, method: call.method, signal: call.signal, timeout: silenceMs };
      reply = await new Promise((resolve, reject) => {
        const request = this.transport.request(this.server + call.path + query, options, resolve);
        request.on('timeout', () => request.destroy(new Error(`no answer in ${silenceMs / 1000} s`)));
        request.on('error', reject).end(body);
      });
    } catch (error) {
      this.credentials = undefined;
      throw this.unreachable(error);
    }
    const status = reply.statusCode ?? 0;
    if (status < 300) return reply;
    if (status === 401) {
      this.credentials = undefined;
      this.connection.onUnauthorized?.();
    }
    throw errorFromReply(status, await text(this.chunksOf(reply)), reply.headers['retry-after']);
  }

  private async currentCredentials(): Promise<Credentials> {
    if (!this.credentials || this.credentials.expiresAtMs < Date.now()) {
      this.credentials = { options: this.connection.credentials(), expiresAtMs: Date.now() + CREDENTIALS_MAX_AGE_MS };
    }
    const current = this.credentials;
    const options = await current.options;
    current.expiresAtMs = Math.min(current.expiresAtMs, options.expiresAtMs ?? Infinity);
    return options;
  }

  private async *chunksOf(reply: IncomingMessage): AsyncGenerator<string> {
    try {
      yield* reply.setEncoding('utf8') as AsyncIterable<string>;
    } catch (error) {
      throw this.unreachable(error);
    }
  }

  private unreachable(error: unknown): KubeError {
    const cause = messageOf(error) || (error as NodeJS.ErrnoException).code;
    return new KubeError(`Cannot reach the Kubernetes API at ${this.server}: ${cause}`, 0);
  }
}

/** An access review is a POST that changes nothing. */
function isRead({ method, path }: Call): boolean {
  return method === 'GET' || path.startsWith('/apis/authorization.k8s.io/');
}

/** A cache that is behind also sends Retry-After, but its callers have a quicker way than to wait for it. */
function throttleMsOf(error: unknown): number | undefined {
  return error instanceof KubeError && error.isTransient && !error.isVersionTooLarge ? error.retryAfterMs : undefined;
}

/** Connects for one piece of work, and closes the client afterwards. */
export async function withKube<T>(choice: ClusterChoice, use: (kube: KubeClient) => Promise<T>): Promise<T> {
  const kube = new KubeClient(await findConnection(choice), { repeatsWrites: true });
  return use(kube).finally(() => kube.close());
}
