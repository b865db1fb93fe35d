import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../../model/kube/objects.js';
import type { KubeClient, Query } from './client.js';
import { hasStatus, KubeError } from './errors.js';

const RELIST_INTERVAL_MS = 10 * 60_000;
const FIRST_RETRY_MS = 200;
const LAST_RETRY_MS = 5_000;
/** A watch that closes sooner than this is not reopened at once. */
const SHORTEST_WATCH_MS = 500;
/** Up to this many objects, a list is quicker than to wait for an event that may not come. */
const FEW_OBJECTS = 100;
/** A watch that has delivered something this recently is taken to be alive. */
const QUIET_MS = 1_000;
const LONGEST_RETRY_AFTER_MS = 60_000;
/** Only the end of a watch shows that it has delivered all that was missed. */
const SHORT_WATCH = { timeoutSeconds: '1' };

export interface InformerOptions<Raw, Kept> {
  path: string;
  query?: Query;
  /** What to remember of each object. */
  keep: (object: Raw) => Kept;
  /** Called once the store has the change. `now` is undefined for a deletion, `before` for an addition. */
  onChange?: (now: Kept | undefined, before: Kept | undefined) => void;
  onError?: (error: unknown) => void;
}

interface Barrier {
  version: bigint;
  resolve: () => void;
  reject: (error: unknown) => void;
}

function keyOf(namespace: string | undefined, name: string): string {
  return namespace ? `${namespace}/${name}` : name;
}

/**
 * A local copy of one collection: list, and watch from that version. As in client-go, a watch that is cut off or
 * throttled resumes where it was. Any other failure, and a timer, bring a new list.
 */
export class Informer<Raw extends KubeObject, Kept = Raw> {
  /** Why the copy may be stale, while it may be. */
  error: unknown;
  private store = new Map<string, { kept: Kept; version: string }>();
  private version = '';
  private advancedAtMs = -Infinity;
  private relistAtMs = 0;
  private interruption = new AbortController();
  private stopped = false;
  private readonly barriers = new Set<Barrier>();

  constructor(
    private readonly client: KubeClient,
    private readonly options: InformerOptions<Raw, Kept>,
  ) {
    void this.run();
  }

  /** The key is `name`, or `namespace/name`. */
  get(key: string): Kept | undefined {
    return this.store.get(key)?.kept;
  }

  get size(): number {
    return this.store.size;
  }

  values(): Kept[] {
    return Array.from(this.store.values(), (entry) => entry.kept);
  }

  /** Resolves once there is a copy at all, and rejects if the next try to get one fails. */
  async ready(): Promise<void> {
    if (this.version === '') await this.reach(0n);
  }

  /** Resolves once the copy holds all that an API server's cache has now, even if the watch has gone silent. */
  async sync(): Promise<void> {
    await this.catchUp(await this.cachedVersion());
  }

  /** It has delivered nothing just now, so it may have gone silent. */
  get isQuiet(): boolean {
    return performance.now() - this.advancedAtMs > QUIET_MS;
  }

  /** Like `sync`, but free while events flow, and a large collection is listed only if its watch has missed one. */
  async syncIfQuiet(): Promise<void> {
    if (!this.isQuiet) return;
    const wanted = await this.cachedVersion();
    if (BigInt(this.version) >= wanted) return;
    await this.catchUp(this.store.size > FEW_OBJECTS ? await this.nextChange() : wanted);
  }

  /** Like `sync`, but against etcd, because one of several API servers may be behind. */
  async syncWithEtcd(): Promise<void> {
    await this.catchUp(await (this.store.size > FEW_OBJECTS ? this.latestVersion() : this.lastChange()));
  }

  stop(): void {
    this.stopped = true;
    this.interruption.abort();
    this.failBarriers(this.stoppedError());
  }

  private stoppedError(): Error {
    return new Error(`The watch on ${this.options.path} was stopped.`);
  }

  private async catchUp(wanted: bigint): Promise<void> {
    await this.ready();
    if (BigInt(this.version) >= wanted) return;
    // The version also moves with no event to deliver. Wait about as long as a new list would take, then list.
    const relistTimer = setTimeout(() => this.relist(), 25 + Math.min(this.store.size, 2000));
    await this.reach(wanted).finally(() => clearTimeout(relistTimer));
  }

  private reach(version: bigint): Promise<void> {
    if (this.stopped) return Promise.reject(this.stoppedError());
    return new Promise((resolve, reject) => this.barriers.add({ version, resolve, reject }));
  }

  private relist(): void {
    this.relistAtMs = 0;
    this.interruption.abort();
  }

  private async run(): Promise<void> {
    let retryMs = FIRST_RETRY_MS;
    while (!this.stopped) {
      const { signal } = (this.interruption = new AbortController());
      let pauseMs: number;
      try {
        if (Date.now() >= this.relistAtMs || (await this.wasRestored())) await this.list();
        if (signal.aborted) continue;
        const openedAtMs = Date.now();
        await this.watch(signal);
        this.error = undefined;
        pauseMs = openedAtMs + SHORTEST_WATCH_MS - Date.now();
        retryMs = FIRST_RETRY_MS;
      } catch (error) {
        if (signal.aborted) continue;
        if (!hasStatus(error, 0, 429)) this.relistAtMs = 0;
        if (!hasStatus(error, 410)) this.fail(error);
        // A server that has restarted answers a resumed watch with 410, so the outage is over.
        else if (hasStatus(this.error, 0)) retryMs = FIRST_RETRY_MS;
        const askedMs = error instanceof KubeError ? (error.retryAfterMs ?? 0) : 0;
        pauseMs = Math.max(Math.min(askedMs, LONGEST_RETRY_AFTER_MS), retryMs * (0.5 + Math.random() / 2));
        retryMs = Math.min(retryMs * 2, LAST_RETRY_MS);
      }
      if (pauseMs > 0) await sleep(pauseMs, undefined, { signal }).catch(() => undefined);
    }
  }

  /** If etcd was restored from a backup during an outage, a watch from our version would open and stay silent. */
  private async wasRestored(): Promise<boolean> {
    if (!hasStatus(this.error, 0) || (await this.latestVersion()) >= BigInt(this.version)) return false;
    this.relistAtMs = 0;
    return true;
  }

  /** A list that matches nothing costs the server almost nothing, and tells how far its cache has got. */
  private async cachedVersion(): Promise<bigint> {
    const probe = { resourceVersion: '0', fieldSelector: 'metadata.name=-' };
    return BigInt((await this.client.get<KubeObject>(this.options.path, probe)).metadata.resourceVersion);
  }

  /** The version of the first event that the copy lacks, by a second watch. Zero if it lacks none. */
  private async nextChange(): Promise<bigint> {
    const { path, query } = this.options;
    const from = { resourceVersion: this.version, ...SHORT_WATCH };
    for await (const { type, object } of this.client.watch<Raw>(path, { ...query, ...from })) {
      if (type !== 'BOOKMARK') return BigInt(object.metadata.resourceVersion);
    }
    return 0n;
  }

  /** From etcd, which has one version for all kinds. */
  private async latestVersion(): Promise<bigint> {
    const { path, query } = this.options;
    return BigInt((await this.client.get<KubeObject>(path, { ...query, limit: '1' })).metadata.resourceVersion);
  }

  /** The version of this collection's newest object. A deletion leaves none, so after one it is etcd's version. */
  private async lastChange(): Promise<bigint> {
    const { path, query } = this.options;
    const { items, resourceVersion } = await this.client.list(path, query, ({ metadata }: Raw) => metadata);
    const keys = new Set(items.map(({ namespace, name }) => keyOf(namespace, name)));
    if ([...this.store.keys()].some((key) => !keys.has(key))) return BigInt(resourceVersion);
    return items.map((item) => BigInt(item.resourceVersion)).reduce((a, b) => (a > b ? a : b), 0n);
  }

  private async list(): Promise<void> {
    const { path, query, keep, onChange } = this.options;
    const earlier = [...this.barriers];
    const { items, resourceVersion } = await this.client.list(path, query, (object: Raw) => {
      const { namespace, name, resourceVersion: version } = object.metadata;
      return [keyOf(namespace, name), { kept: keep(object), version }] as const;
    });
    if (this.stopped) return;
    const before = this.store;
    this.store = new Map(items);
    this.relistAtMs = Date.now() + RELIST_INTERVAL_MS * (1 + Math.random() / 4);
    this.error = undefined;
    for (const [key, old] of before) if (!this.store.has(key)) onChange?.(undefined, old.kept);
    for (const [key, now] of this.store) {
      if (now.version !== before.get(key)?.version) onChange?.(now.kept, before.get(key)?.kept);
    }
    for (const barrier of earlier) this.pass(barrier);
    this.advance(resourceVersion);
    if (this.barriers.size > 0 && this.interruption.signal.aborted) this.relistAtMs = 0;
  }

  private async watch(signal: AbortSignal): Promise<void> {
    const { path, query, keep, onChange } = this.options;
    const from = { resourceVersion: this.version, ...(this.error !== undefined && SHORT_WATCH) };
    const events = this.client.watch<Raw>(path, { ...query, ...from }, signal);
    for await (const { type, object } of events) {
      const { namespace, name, resourceVersion: version } = object.metadata;
      if (type !== 'BOOKMARK') {
        const key = keyOf(namespace, name);
        const before = this.get(key);
        if (type === 'DELETED') this.store.delete(key);
        else this.store.set(key, { kept: keep(object), version });
        onChange?.(this.get(key), before);
      }
      this.advance(version);
    }
  }

  private advance(version: string): void {
    this.version = version;
    this.advancedAtMs = performance.now();
    for (const barrier of this.barriers) if (BigInt(version) >= barrier.version) this.pass(barrier);
  }

  private pass(barrier: Barrier): void {
    this.barriers.delete(barrier);
    barrier.resolve();
  }

  private fail(error: unknown): void {
    this.error = error;
    this.failBarriers(error);
    this.options.onError?.(error);
  }

  private failBarriers(error: unknown): void {
    for (const barrier of this.barriers) barrier.reject(error);
    this.barriers.clear();
  }
}
