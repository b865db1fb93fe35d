import type { KubeClient } from '../adapters/kube/client.js';
import type { Labels, Taint } from '../model/kube/objects.js';
import { withDefaults } from './host/machine.js';
import { SimulatedHost, type SimulatedHostOptions } from './host/simulated-host.js';
import { Kubelet, type KubeletTimings, type Registration } from './kubelet.js';

type HostOptions = Omit<SimulatedHostOptions, 'name' | 'kube' | 'beforeShutdown' | 'onShutdown' | 'onBoot'>;

/** The host's options, such as `image` (the `repository@digest` that it has booted) and `rebootMs`, and the Node's. */
export interface NodeOptions extends HostOptions, Partial<KubeletTimings>, Pick<Registration, 'taintWhenUnreachable'> {
  labels?: Labels;
  taints?: Taint[];
  /** The kubelet's `shutdownGracePeriod`. 0, the default, turns graceful node shutdown off. */
  shutdownGracePeriodMs?: number;
}

const DEFAULT_TIMINGS: KubeletTimings = {
  podStartMs: 100,
  podStopMs: 50,
  leasePeriodMs: 10_000,
  statusPeriodMs: 0,
  unknownAfterMs: 50_000,
};

/** A simulated bootc host and its kubelet, with the faults that a test can cause. */
export class SimulatedNode {
  readonly host: SimulatedHost;
  readonly kubelet: Kubelet;
  private isManaged = false;
  private isDaemonPaused = false;

  constructor(
    kube: KubeClient,
    readonly name: string,
    readonly options: NodeOptions,
  ) {
    const { architecture = 'amd64', labels, taints, taintWhenUnreachable, shutdownGracePeriodMs = 0 } = options;
    const timings = withDefaults(DEFAULT_TIMINGS, options);
    const registration = { name, architecture, labels, taints, taintWhenUnreachable };
    this.kubelet = new Kubelet(kube, registration, timings, () => this.bootedDigest);
    this.host = new SimulatedHost({
      ...options,
      name,
      architecture,
      kube,
      beforeShutdown: shutdownGracePeriodMs > 0 ? () => this.kubelet.shutDown(shutdownGracePeriodMs) : undefined,
      onShutdown: () => this.kubelet.hostWentDown(),
      onBoot: ({ bootId }) => this.kubelet.hostBooted(bootId),
    });
  }

  get reboots(): number {
    return this.host.reboots;
  }

  get bootedDigest(): string {
    return this.host.bootedDigest;
  }

  /** The Node's Ready condition. Its pods and its Lease carry on. */
  setReady(ready: boolean): Promise<void> {
    return this.kubelet.setReady(ready);
  }

  /** A reboot that nobody asked for. */
  reboot(): void {
    this.host.reboot();
  }

  /** After its next reboot the host stays down until `bringBack`. */
  neverReturn(): void {
    this.host.faults.neverReturn = true;
  }

  bringBack(): void {
    this.host.faults.neverReturn = false;
    this.host.powerOn();
  }

  /** Makes a new Node for this host, after its old one was deleted. */
  registerAgain(): Promise<void> {
    return this.kubelet.registerAgain(this.host.bootId);
  }

  /** While this is on, a reboot does not apply the staged image. */
  comeBackOnOldImage(on = true): void {
    this.host.faults.bootOldImage = on;
  }

  pauseDaemon(): void {
    this.runDaemonIf(this.isManaged, true);
  }

  resumeDaemon(): void {
    this.runDaemonIf(this.isManaged, false);
  }

  /** The fleet calls this as the managed label comes and goes, in place of the daemon's DaemonSet. */
  setManaged(isManaged: boolean): void {
    this.runDaemonIf(isManaged, this.isDaemonPaused);
  }

  async stop(): Promise<void> {
    await this.host.stop();
    this.kubelet.stop();
  }

  private runDaemonIf(isManaged: boolean, isPaused: boolean): void {
    const wasRunning = this.isManaged && !this.isDaemonPaused;
    [this.isManaged, this.isDaemonPaused] = [isManaged, isPaused];
    const shouldRun = isManaged && !isPaused;
    if (shouldRun && !wasRunning) this.host.startDaemon();
    if (wasRunning && !shouldRun) this.host.stopDaemon();
  }
}
