import { setTimeout as sleep } from 'node:timers/promises';
import type { RegistryLogin } from '../../model/image/docker-config.js';
import { MAX_REDIRECTS, MAX_REGISTRY_REPLY_BYTES, REGISTRY_TIMEOUT_MS } from '../../model/api/limits.js';
import { DOCKER_HUB } from '../../model/image/reference.js';
import { HttpError, send, type HttpReply } from '../http.js';
import { isLoopback } from '../proxy.js';
import { bearerChallengeIn, tokenIn, tokenRequest, type RegistryRequest } from './auth.js';
import { RegistryError } from './errors.js';
import type { Location, RegistrySettings } from './settings.js';

const REDIRECTS = [301, 302, 303, 307, 308];
const NOT_IMPLEMENTED = 501;
const MAX_THROTTLED_TRIES = 3;
const DEFAULT_THROTTLE_MS = 2000;
/** A longer wait is left to the caller, who can show it. */
const MAX_THROTTLE_MS = 10_000;

const KINDS = {
  connection: 'unreachable',
  timeout: 'unreachable',
  certificate: 'refused',
  oversize: 'invalid',
} as const;

/** A reply, and the origin that gave it after any redirects. */
type Answer = HttpReply & { origin: string };

/** Reads from one repository, and remembers the scheme and the authorization that worked. */
export class Repository {
  private readonly base: URL;
  private readonly allowsPlainHttp: boolean;
  private authorization?: string;

  constructor(
    private readonly location: Location,
    private readonly options: { settings: RegistrySettings; login?: RegistryLogin; signal?: AbortSignal },
  ) {
    const { registry, path } = location;
    const base = `https://${registry === DOCKER_HUB ? `registry-1.${DOCKER_HUB}` : registry}/v2/${path}/`;
    if (!URL.canParse(base)) throw new RegistryError(`${registry} is not a valid address`, 'invalid');
    this.base = new URL(base);
    this.allowsPlainHttp = isLoopback(this.base) || this.isInsecure(this.base);
  }

  /** `resource` is such as `manifests/stable`. Throws `RegistryError` unless the answer is 200. */
  async read(method: 'GET' | 'HEAD', resource: string, accept: string): Promise<HttpReply> {
    let answer = await this.ask(method, resource, accept);
    // A host that we were redirected to must not get the login.
    if (answer.status === 401 && answer.origin === this.base.origin) {
      this.authorization = await this.authorize(answer.header('www-authenticate') ?? '');
      if (this.authorization) answer = await this.ask(method, resource, accept);
    }
    if (answer.status === 404) throw new RegistryError(`${this.location.registry} has no such image`, 'missing');
    return this.accepted(answer);
  }

  private async ask(method: 'GET' | 'HEAD', resource: string, accept: string): Promise<Answer> {
    const headers = { accept, ...(this.authorization && { authorization: this.authorization }) };
    const url = new URL(resource, this.base);
    try {
      return await this.follow({ url, method, headers });
    } catch (error) {
      const { cause } = error as Error;
      const mayBePlain = this.allowsPlainHttp && url.protocol === 'https:' && !this.authorization;
      if (!mayBePlain || !(cause instanceof HttpError && cause.kind === 'connection')) throw error;
      this.base.protocol = 'http:';
      return this.ask(method, resource, accept);
    }
  }

  private async authorize(challenge: string): Promise<string | undefined> {
    const { login } = this.options;
    const bearer = bearerChallengeIn(challenge);
    if (!bearer) return login?.auth && `Basic ${login.auth}`;
    const token = tokenIn(this.accepted(await this.follow(tokenRequest(bearer, this.location.path, login))));
    if (!token) throw new RegistryError(`${bearer.realm.host} sent no token`, 'refused');
    return `Bearer ${token}`;
  }

  /** Bodies of errors are never quoted: a registry may repeat the credentials in them. */
  private accepted(answer: Answer): Answer {
    const { status } = answer;
    if (status === 200) return answer;
    const answered = `${new URL(answer.origin).host} answered ${status}`;
    if (status === 429) throw new RegistryError(`${answered}: too many requests`, 'unreachable');
    if (status === 408 || (status >= 500 && status !== NOT_IMPLEMENTED))
      throw new RegistryError(answered, 'unreachable');
    if (status !== 401 && status !== 403) throw new RegistryError(answered, 'refused');
    const advice = this.options.login
      ? 'the login in the pull secret was not accepted'
      : `check the name, or give a pullSecretRef with a login for ${this.location.registry}`;
    throw new RegistryError(`${answered}: ${advice}`, 'refused');
  }

  /** Follows the redirects of a GET or a HEAD. The authorization header is dropped once the origin changes. */
  private async follow(first: RegistryRequest): Promise<Answer> {
    let request = first;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const reply = await this.sendWithBackOff(request);
      const target = request.method !== 'POST' && REDIRECTS.includes(reply.status) && reply.header('location');
      if (!target || !URL.canParse(target, request.url.href)) return { ...reply, origin: request.url.origin };
      const url = new URL(target, request.url);
      const headers = { ...request.headers };
      if (url.origin !== request.url.origin) delete headers.authorization;
      request = { ...request, url, headers };
    }
    throw new RegistryError(`${first.url.host} redirected more than ${MAX_REDIRECTS} times`, 'refused');
  }

  private async sendWithBackOff(request: RegistryRequest): Promise<HttpReply> {
    for (let tries = 1; ; tries++) {
      const reply = await this.sendOnce(request);
      const waitMs = retryAfterMs(reply.header('retry-after'));
      if (reply.status !== 429 || tries === MAX_THROTTLED_TRIES || waitMs > MAX_THROTTLE_MS) return reply;
      await sleep(waitMs, undefined, { signal: this.options.signal });
    }
  }

  private async sendOnce(request: RegistryRequest): Promise<HttpReply> {
    const { url } = request;
    if (url.protocol !== 'https:' && !(url.protocol === 'http:' && this.allowsPlainHttp)) {
      throw new RegistryError(`${this.location.registry} sent us to ${url.host} without TLS`, 'refused');
    }
    const { settings, signal } = this.options;
    const { ca, proxy, timeoutMs = REGISTRY_TIMEOUT_MS } = settings;
    const limits = { timeoutMs, maxReplyBytes: MAX_REGISTRY_REPLY_BYTES };
    try {
      return await send({ ...request, ...limits, ca, proxy, skipTlsVerify: this.isInsecure(url), signal });
    } catch (error) {
      if (!(error instanceof HttpError)) throw error;
      const advice = error.kind === 'certificate' ? '; set BOOTC_ROLLOUT_REGISTRY_CA for a private authority' : '';
      throw new RegistryError(`${url.host}: ${error.message}${advice}`, KINDS[error.kind], { cause: error });
    }
  }

  private isInsecure({ host }: URL): boolean {
    return this.options.settings.insecure?.some((listed) => listed.toLowerCase() === host) ?? false;
  }
}

/** Seconds, or an HTTP date. */
function retryAfterMs(header = ''): number {
  const waitMs = /^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
  return Number.isNaN(waitMs) ? DEFAULT_THROTTLE_MS : Math.max(0, waitMs);
}
