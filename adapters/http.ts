import { rootCertificates } from 'node:tls';
import { getStreamAsBuffer, MaxBufferError } from 'get-stream';
import { Agent, EnvHttpProxyAgent, request, type Dispatcher } from 'undici';
import { MIB } from '../model/api/limits.js';
import { proxyFor, type ProxySettings } from './proxy.js';

export interface HttpCall {
  url: URL;
  method: 'GET' | 'HEAD' | 'POST' | 'PUT';
  /** In lower case. */
  headers: Record<string, string>;
  body?: string;
  /** For the whole call, from connecting to the last byte. */
  timeoutMs: number;
  /** Unset leaves the reply's body unread. */
  maxReplyBytes?: number;
  /** For a body that only explains some statuses. It is read for those alone, and is empty if it cannot be. */
  isExplained?: (status: number) => boolean;
  proxy?: ProxySettings;
  /** PEM, trusted beside the public authorities. */
  ca?: string;
  skipTlsVerify?: boolean;
  signal?: AbortSignal;
}

export interface HttpReply {
  status: number;
  header(name: string): string | undefined;
  body: Buffer;
}

/** A call that got no whole answer. The message holds no part of the URL or the headers, which may be secret. */
export class HttpError extends Error {
  override readonly name = 'HttpError';

  constructor(
    message: string,
    readonly kind: 'connection' | 'certificate' | 'timeout' | 'oversize',
  ) {
    super(message);
  }
}

const CAUSES: Record<string, string> = {
  ECONNREFUSED: 'the connection was refused',
  ECONNRESET: 'the connection was reset',
  ENOTFOUND: 'the host name is unknown',
  EAI_AGAIN: 'the host name could not be looked up',
  UND_ERR_SOCKET: 'the connection was closed early',
  UND_ERR_CONNECT_TIMEOUT: 'connecting timed out',
  UND_ERR_ABORTED: 'the proxy refused the connection',
  ERR_SSL_WRONG_VERSION_NUMBER: 'the server does not speak TLS',
};

/** One request, with no retry and no redirect followed. Throws `HttpError`, or the signal's reason once it aborts. */
export async function send(call: HttpCall): Promise<HttpReply> {
  call.signal?.throwIfAborted();
  const dispatcher = dispatcherFor(call);
  // Destroying the dispatcher, unlike aborting the request, also ends a handshake that hangs.
  const abort = (): void => void dispatcher.destroy();
  let timedOut = false;
  const timer = setTimeout(() => {
    timedOut = true;
    abort();
  }, call.timeoutMs);
  call.signal?.addEventListener('abort', abort);
  try {
    return await exchange(call, dispatcher);
  } catch (error) {
    call.signal?.throwIfAborted();
    throw timedOut
      ? new HttpError(`no complete answer in ${call.timeoutMs / 1000} s`, 'timeout')
      : explain(error, call);
  } finally {
    clearTimeout(timer);
    call.signal?.removeEventListener('abort', abort);
    abort();
  }
}

/** Undefined unless the body is a JSON object. */
export function jsonOf({ body }: HttpReply): object | undefined {
  try {
    const value: unknown = JSON.parse(body.toString());
    return typeof value === 'object' && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}

function dispatcherFor({ url, proxy, ca, skipTlsVerify }: HttpCall): Dispatcher {
  const tls = { ...(ca && { ca: [...rootCertificates, ca] }), ...(skipTlsVerify && { rejectUnauthorized: false }) };
  if (!proxy || !proxyFor(url, proxy)) return new Agent({ connect: tls });
  // Many proxies allow tunnels only to port 443, so plain HTTP goes without one.
  return new EnvHttpProxyAgent({ ...proxy, connect: tls, requestTls: tls, proxyTunnel: false });
}

async function exchange(call: HttpCall, dispatcher: Dispatcher): Promise<HttpReply> {
  const { url, method, body, maxReplyBytes: maxBuffer, isExplained } = call;
  const headers = { 'user-agent': 'bootc-rollout', ...call.headers };
  const reply = await request(url, { method, headers, body, dispatcher });
  // A body that is left unread fails when its connection is destroyed.
  reply.body.on('error', () => undefined);
  const nothing = Buffer.alloc(0);
  const isWanted = maxBuffer !== undefined && isExplained?.(reply.statusCode) !== false;
  const bytes = isWanted ? getStreamAsBuffer(reply.body, { maxBuffer }) : Promise.resolve(nothing);
  return {
    status: reply.statusCode,
    header: (name) => reply.headers[name]?.toString(),
    body: await (isExplained ? bytes.catch(() => nothing) : bytes),
  };
}

/** Uses only the error's code, because Node's messages name the host. */
function explain(error: unknown, { maxReplyBytes = 0 }: HttpCall): HttpError {
  if (error instanceof MaxBufferError) {
    return new HttpError(`the reply is over the limit of ${maxReplyBytes / MIB} MiB`, 'oversize');
  }
  const { code, name } = error as NodeJS.ErrnoException;
  const cause = code ?? name;
  if (/CERT|UNABLE_TO_VERIFY/.test(cause)) {
    return new HttpError(`its TLS certificate is not trusted (${cause})`, 'certificate');
  }
  return new HttpError(CAUSES[cause] ?? `the connection failed (${cause})`, 'connection');
}
