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
import { Stack } from '../../sandbox/stack.js';
import { waitFor } from '../../sandbox/wait.js';
import { startControllerProcess, startWorkerProcess, type WorkerProcess } from '../../sandbox/worker-process.js';
import { createNamespace } from '../../sandbox/workloads.js';
import type { ApiCall, FaultPoint } from './fault-points.js';
import { ApiProxy, type CallFault } from './proxy.js';

export const NAMESPACE = 'chaos';
export const PULL_SECRET = { namespace: NAMESPACE, name: 'pull' };
/** The headers of hooks and queries. */
export const HEADERS_SECRET = { namespace: NAMESPACE, name: 'headers' };
const WORKERS = 2;

/** A fault that took effect. One with no `pool` hit every pool that was running. */
export interface FaultEvent {
  atMs: number;
  fault: string;
  point?: FaultPoint;
  pool?: string;
  detail?: string;
}

/** A worker with its own proxy to the API server. The proxy outlives the worker's restarts. */
export interface ProxiedWorker {
  proxy: ApiProxy;
  worker: WorkerProcess;
  restart(): Promise<void>;
}

/** Sees each API call of a worker. The first interceptor that returns a fault decides what happens to the call. */
export type Interceptor = (call: ApiCall | undefined, proxied: number) => CallFault | undefined;

interface ChaosServices {
  sandbox: Sandbox;
  temporal: Client;
  recording: Recording;
  images: Record<'old' | 'new' | 'next', PushedImage>;
}

/** One sandbox, two workers, a controller and a recording, for all the seeds of a run. */
export class ChaosEnvironment {
  readonly kube: KubeClient;
  readonly fleet: Fleet;
  readonly proxiedWorkers: ProxiedWorker[] = [];
  readonly interceptors = new Set<Interceptor>();
  readonly faultEvents: FaultEvent[] = [];
  /** Every worker that has run, and the controller, for their logs. */
  readonly workers: WorkerProcess[] = [];
  private readonly password = randomBytes(12).toString('hex');

  private constructor(
    readonly services: ChaosServices,
    private readonly stack: Stack,
  ) {
    this.kube = services.sandbox.kube;
    this.fleet = stack.add(new Fleet(this.kube));
  }

  static start(): Promise<ChaosEnvironment> {
    return Stack.build(async (stack) => {
      const sandbox = stack.add(await startSandbox());
      const registry = stack.add(await startRegistry());
      const temporal = await connectToTemporal(temporalSettings(sandbox.env));
      stack.add({ stop: () => temporal.connection.close() });
      const recording = stack.add(await Recording.start(sandbox.kube));
      const push = (tag: string): Promise<PushedImage> => registry.push(`acme/os:${tag}`);
      const images = { old: await push('old'), new: await push('new'), next: await push('next') };
      const env = new ChaosEnvironment({ sandbox, temporal, recording, images }, stack);
      await env.createSecrets(registry.address);
      await Promise.all(Array.from({ length: WORKERS }, (_, index) => env.addWorker(index)));
      env.workers.push(stack.add(await startControllerProcess(sandbox.env)));
      return env;
    });
  }

  stop(): Promise<void> {
    return this.stack.stop();
  }

  record(event: Omit<FaultEvent, 'atMs'>): void {
    this.faultEvents.push({ ...event, atMs: Date.now() });
  }

  /** Tries until it works, since a server may be down. */
  async retry<T>(work: () => Promise<T>): Promise<T> {
    return (await waitFor(async () => ({ result: await work() }), { what: work.toString() })).result;
  }

  find<T>(path: string): Promise<T | undefined> {
    return this.retry(() => this.kube.find<T>(path));
  }

  /** Searches the workers' logs, the events and the BootcNodes for the password that the Secrets hold. */
  async leaks(): Promise<Violation[]> {
    const secrets = [this.password, `chaos:${this.password}`];
    const options = { nodeSelector: { pool: 'none' }, maxUnavailable: 0, secrets };
    const referee = new Referee(this.services.recording, options);
    for (const { pid, log } of this.workers) {
      await referee.note({ kind: 'text', source: `the log of worker ${pid}`, text: log.join('\n') });
    }
    return referee.violations();
  }

  private async createSecrets(registry: string): Promise<void> {
    await createNamespace(this.kube, NAMESPACE);
    const auths = { [registry]: { username: 'chaos', password: this.password } };
    await this.kube.create(paths.secrets(NAMESPACE), {
      metadata: { name: PULL_SECRET.name },
      type: 'kubernetes.io/dockerconfigjson',
      stringData: { '.dockerconfigjson': JSON.stringify({ auths }) },
    });
    const stringData = { authorization: `Bearer ${this.password}` };
    await this.kube.create(paths.secrets(NAMESPACE), { metadata: { name: HEADERS_SECRET.name }, stringData });
  }

  private async addWorker(index: number): Promise<void> {
    const { sandbox } = this.services;
    const kubeconfig = join(sandbox.dir, `kubeconfig-${index}`);
    const proxy = await ApiProxy.start(sandbox.kubeconfig, kubeconfig, (call) => {
      for (const interceptor of this.interceptors) {
        const callFault = interceptor(call, index);
        if (callFault) return callFault;
      }
      return {};
    });
    this.stack.add(proxy);
    const startWorker = async (): Promise<WorkerProcess> => {
      const worker = await this.retry(() => startWorkerProcess({ ...sandbox.env, KUBECONFIG: kubeconfig }));
      this.workers.push(worker);
      this.stack.add({ stop: () => worker.kill() });
      return worker;
    };
    const proxied: ProxiedWorker = {
      proxy,
      worker: await startWorker(),
      restart: async () => void (proxied.worker = await startWorker()),
    };
    this.proxiedWorkers[index] = proxied;
  }
}
