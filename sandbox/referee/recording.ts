import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeClient } from '../../adapters/kube/client.js';
import { hasStatus } from '../../adapters/kube/errors.js';
import { paths } from '../../adapters/kube/paths.js';
import type { KubeObject } from '../../model/kube/objects.js';
import { messageOf } from '../../model/text/text.js';
import { waitFor } from '../wait.js';
import { hostFacts, nodeFacts, podFacts, type ObjectChange, type Revision, type RecordedChange } from './facts.js';

const RECONNECT_MS = 100;
/** A watch that is back delivers what it missed within this time. */
const BACKLOG_MS = 3_000;
const CATCH_UP = { timeoutMs: 120_000, what: 'the referee to catch up with the API server' };

/** Every change to one collection that alters its facts. */
class Watcher<Raw extends KubeObject, Facts> {
  private readonly known = new Map<string, { facts: Facts; json: string; version: number }>();
  private version = 0;
  private outage?: { sinceMs: number; backlogUntilMs?: number };

  constructor(
    private readonly kube: KubeClient,
    private readonly path: string,
    private readonly factsOf: (object: Raw) => Facts,
    private readonly record: (change: ObjectChange<Facts>) => void,
  ) {}

  /** Records how the collection, now or at `exactVersion`, differs from what is known. */
  async list(exactVersion?: string): Promise<void> {
    const { items, resourceVersion } = exactVersion
      ? await this.kube
          .get<{ items: Raw[] }>(this.path, { resourceVersion: exactVersion, resourceVersionMatch: 'Exact' })
          .then((list) => ({ items: list.items, resourceVersion: exactVersion }))
      : await this.kube.list<Raw>(this.path);
    const present = new Set(items.map(({ metadata }) => metadata.uid));
    for (const [uid, { facts }] of this.known) {
      if (present.has(uid)) continue;
      this.known.delete(uid);
      this.record({ ...this.revision(this.version), facts, gone: true });
    }
    for (const object of items) this.see(object, false);
    this.version = Number(resourceVersion);
  }

  async follow(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        const events = this.kube.watch<Raw>(this.path, { resourceVersion: `${this.version}` }, signal);
        for await (const { type, object } of events) {
          if (this.outage && Date.now() > (this.outage.backlogUntilMs ??= Date.now() + BACKLOG_MS)) delete this.outage;
          if (type !== 'BOOKMARK') this.see(object, type === 'DELETED');
          this.version = Number(object.metadata.resourceVersion);
        }
      } catch (error) {
        this.outage = { sinceMs: this.outage?.sinceMs ?? Date.now() };
        if (!hasStatus(error, 410)) await sleep(RECONNECT_MS);
        else await this.relist(error).catch(() => sleep(RECONNECT_MS));
      }
    }
  }

  /** Resolves once all that the server holds now has been recorded. */
  async catchUp(): Promise<void> {
    const list = await waitFor(() => this.kube.list(this.path, {}, ({ metadata }: Raw) => metadata), CATCH_UP);
    const present = new Set(list.items.map(({ uid }) => uid));
    const newest = list.items.reduce((most, { resourceVersion }) => Math.max(most, Number(resourceVersion)), 0);
    const awaitsDeletion = (): boolean =>
      [...this.known].some(([uid, { version }]) => !present.has(uid) && version <= Number(list.resourceVersion));
    await waitFor(() => this.version >= newest && !awaitsDeletion(), CATCH_UP);
  }

  /** After a 410, lists at the oldest version that the error names, so that no change since a restart is lost. */
  private relist(tooOld: unknown): Promise<void> {
    return this.list(/\((\d+)\)/.exec(messageOf(tooOld))?.[1]).catch(() => this.list());
  }

  private see(object: Raw, gone: boolean): void {
    const { uid } = object.metadata;
    const version = Number(object.metadata.resourceVersion);
    const facts = this.factsOf(object);
    const json = JSON.stringify(facts);
    if (!gone && this.known.get(uid)?.json === json) return;
    if (gone) this.known.delete(uid);
    else this.known.set(uid, { facts, json, version });
    this.record({ ...this.revision(version), facts, gone });
  }

  private revision(version: number): Revision {
    return { version, atMs: Date.now(), earliestMs: this.outage?.sinceMs };
  }
}

/** The history of a cluster's Nodes, BootcNodes and pods. Many referees can share one. */
export class Recording {
  readonly changes: RecordedChange[] = [];
  /** Objects up to this version existed before the recording began. */
  startVersion = 0;
  private readonly stopping = new AbortController();
  private readonly watchers: Pick<Watcher<KubeObject, unknown>, 'list' | 'follow' | 'catchUp'>[];

  private constructor(readonly kube: KubeClient) {
    this.watchers = [
      new Watcher(kube, paths.nodes(), nodeFacts, (change) => this.changes.push({ kind: 'node', ...change })),
      new Watcher(kube, paths.bootcNodes(), hostFacts, (change) => this.changes.push({ kind: 'host', ...change })),
      new Watcher(kube, paths.pods(), podFacts, (change) => this.changes.push({ kind: 'pod', ...change })),
    ];
  }

  static async start(kube: KubeClient): Promise<Recording> {
    const recording = new Recording(kube);
    await Promise.all(recording.watchers.map((watcher) => watcher.list()));
    recording.startVersion = (await recording.now()).version;
    for (const watcher of recording.watchers) void watcher.follow(recording.stopping.signal);
    return recording;
  }

  /** All three collections are in one etcd, so one counter orders them, and any list tells where it stands. */
  async now(): Promise<Revision> {
    const { metadata } = await waitFor(() => this.kube.get<KubeObject>('/api/v1/namespaces', { limit: '1' }), CATCH_UP);
    return { version: Number(metadata.resourceVersion), atMs: Date.now() };
  }

  /** Returns a revision up to which every change has been recorded. */
  async catchUp(): Promise<Revision> {
    const now = await this.now();
    await Promise.all(this.watchers.map((watcher) => watcher.catchUp()));
    return now;
  }

  stop(): void {
    this.stopping.abort();
  }
}
