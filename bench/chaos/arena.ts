import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import type { KubeClient } from '../../adapters/kube/client.js';
import { paths } from '../../adapters/kube/paths.js';
import { connectToTemporal, temporalSettings } from '../../adapters/temporal.js';
import { Fleet } from '../../sandbox/fleet.js';
import { Recording, Referee, type Violation } from '../../sandbox/referee/referee.js';
import { startRegistry, type PushedImage } from '../../sandbox/registry.js';
import { startSandbox, type Sandbox } from '../../sandbox/sandbox.js';
import { waitFor } from '../../sandbox/wait.js';
import { startWorkerProcess, type WorkerProcess } from '../../sandbox/worker-process.js';
import { createNamespace } from '../../sandbox/workloads.js';
import type { Aim, Moment } from './moments.js';
import { ApiProxy, type Treatment } from './proxy.js';

export const NAMESPACE = 'chaos';
export const PULL_SECRET = { namespace: NAMESPACE, name: 'pull' };
const WORKERS = 2;

/** A fault that really happened. One with no `pool` was shared by all the pools of the time. */
export interface Happening {
  atMs: number;
  fault: string;
  moment?: Moment;
  pool?: string;
  detail?: string;
}

/** A place for a worker, with its own way to the API server. */
export interface Seat {
  proxy: ApiProxy;
  worker: WorkerProcess;
  restart(): Promise<void>;
}

/** Sees each call of a worker. The first to return a treatment has its way. */
export type Ambush = (aim: Aim | undefined, seat: number) => Treatment | undefined;

interface Parts {
  sandbox: Sandbox;
  temporal: Client;
  recording: Recording;
  images: Record<'old' | 'new' | 'next', PushedImage>;
}

/** One sandbox, two workers and a recording, for all the seeds of a run. */
export class Arena {
  readonly kube: KubeClient;
  readonly fleet: Fleet;
  readonly seats: Seat[] = [];
  readonly ambushes = new Set<Ambush>();
  readonly happenings: Happening[] = [];
  /** Every worker that has run, for its log. */
  readonly workers: WorkerProcess[] = [];
  private readonly password = randomBytes(12).toString('hex');

  private constructor(
    readonly parts: Parts,
    private readonly cleanUps: (() => unknown)[],
  ) {
    this.kube = parts.sandbox.kube;
    this.fleet = new Fleet(this.kube);
    cleanUps.push(() => this.fleet.stop());
  }

  static async start(): Promise<Arena> {
    const cleanUps: (() => unknown)[] = [];
    try {
      const sandbox = await startSandbox();
      cleanUps.push(() => sandbox.stop());
      const registry = await startRegistry();
      cleanUps.push(() => registry.stop());
      const temporal = await connectToTemporal(temporalSettings(sandbox.env));
      cleanUps.push(() => temporal.connection.close());
      const recording = await Recording.start(sandbox.kube);
      cleanUps.push(() => recording.stop());
      const push = (tag: string): Promise<PushedImage> => registry.push(`acme/os:${tag}`);
      const images = { old: await push('old'), new: await push('new'), next: await push('next') };
      const arena = new Arena({ sandbox, temporal, recording, images }, cleanUps);
      await arena.plantSecret(registry.address);
      await Promise.all(Array.from({ length: WORKERS }, (_, index) => arena.addSeat(index)));
      return arena;
    } catch (error) {
      await undo(cleanUps);
      throw error;
    }
  }

  stop(): Promise<void> {
    return undo(this.cleanUps);
  }

  record(happening: Omit<Happening, 'atMs'>): void {
    this.happenings.push({ ...happening, atMs: Date.now() });
  }

  /** Tries until it works, since a server may be down. */
  async insist<T>(work: () => Promise<T>): Promise<T> {
    return (await waitFor(async () => ({ result: await work() }), { what: work.toString() })).result;
  }

  /** Searches the workers' logs, the events and the BootcNodes for the pull secret. */
  async leaks(): Promise<Violation[]> {
    const secrets = [this.password, `chaos:${this.password}`];
    const referee = new Referee(this.parts.recording, { nodeSelector: { pool: 'none' }, maxUnavailable: 0, secrets });
    for (const { pid, log } of this.workers) {
      await referee.note({ kind: 'text', source: `the log of worker ${pid}`, text: log.join('\n') });
    }
    return referee.violations();
  }

  private async plantSecret(registry: string): Promise<void> {
    await createNamespace(this.kube, NAMESPACE);
    const auths = { [registry]: { username: 'chaos', password: this.password } };
    await this.kube.create(paths.secrets(NAMESPACE), {
      metadata: { name: PULL_SECRET.name },
      type: 'kubernetes.io/dockerconfigjson',
      stringData: { '.dockerconfigjson': JSON.stringify({ auths }) },
    });
  }

  private async addSeat(index: number): Promise<void> {
    const { sandbox } = this.parts;
    const kubeconfig = join(sandbox.dir, `kubeconfig-${index}`);
    const proxy = await ApiProxy.start(sandbox.kubeconfig, kubeconfig, (aim) => {
      for (const ambush of this.ambushes) {
        const treatment = ambush(aim, index);
        if (treatment) return treatment;
      }
      return {};
    });
    this.cleanUps.push(() => proxy.stop());
    const startWorker = async (): Promise<WorkerProcess> => {
      const worker = await this.insist(() => startWorkerProcess({ ...sandbox.env, KUBECONFIG: kubeconfig }));
      this.workers.push(worker);
      this.cleanUps.push(() => worker.kill());
      return worker;
    };
    const seat: Seat = {
      proxy,
      worker: await startWorker(),
      restart: async () => void (seat.worker = await startWorker()),
    };
    this.seats[index] = seat;
  }
}

async function undo(cleanUps: readonly (() => unknown)[]): Promise<void> {
  for (const cleanUp of cleanUps.toReversed()) await cleanUp();
}
