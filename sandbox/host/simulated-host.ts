import { Daemon } from '../../daemon/daemon.js';
import type { HostApi, Log } from '../../daemon/host.js';
import type { NodeApi } from '../../daemon/own-node.js';
import type { BootcNode } from '../../model/api/bootc-node.js';
import { MemoryFiles } from './files.js';
import { SimulatedMachine, type Faults, type MachineOptions } from './machine.js';
import { runOn } from './programs.js';

export interface SimulatedHostOptions extends MachineOptions {
  name: string;
  kube: NodeApi;
  maskUpdateTimer?: boolean;
  log?: Log;
  /** Called before each command that the daemon runs. */
  onCommand?: (argv: readonly string[]) => void | Promise<void>;
}

/** The real daemon on a simulated bootc host, in this process. At rest it holds no timer, file or connection. */
export class SimulatedHost {
  readonly name: string;
  readonly machine: SimulatedMachine;
  private readonly files = new MemoryFiles();
  private delivered?: { node: BootcNode | undefined };
  private withheld?: (BootcNode | undefined)[];
  private daemonIsScheduled = false;
  private process?: { daemon: Daemon; killed: AbortController };

  constructor(private readonly options: SimulatedHostOptions) {
    this.name = options.name;
    const onShutdown = (): void => {
      void this.killDaemon();
      options.onShutdown?.();
    };
    const onBoot: MachineOptions['onBoot'] = (boot) => {
      options.onBoot?.(boot);
      this.launchDaemon();
    };
    this.machine = new SimulatedMachine({ ...options, onShutdown, onBoot }, this.files);
  }

  get bootId(): string {
    return this.machine.bootId;
  }

  get bootedDigest(): string {
    return this.machine.booted.digest;
  }

  /** Counted when the host goes down, so one that never returns counts too. */
  get reboots(): number {
    return this.machine.reboots;
  }

  get faults(): Faults {
    return this.machine.faults;
  }

  /** Stands in for the daemon's watch. */
  deliver(node: BootcNode | undefined): void {
    if (this.withheld) return void this.withheld.push(node);
    this.delivered = { node };
    this.process?.daemon.deliver(node);
  }

  /** The daemon hears of no change until the returned function is called. That says whether it had missed any. */
  stallWatch(): () => boolean {
    const withheld = (this.withheld ??= []);
    return () => {
      this.withheld = undefined;
      const missed = withheld.splice(0);
      for (const node of missed) this.deliver(node);
      return missed.length > 0;
    };
  }

  /** From now on the daemon runs whenever the host is up. */
  startDaemon(): void {
    this.daemonIsScheduled = true;
    this.launchDaemon();
  }

  /** Kills it, with no chance to tidy up. */
  stopDaemon(): void {
    this.daemonIsScheduled = false;
    void this.killDaemon();
  }

  /** A reboot that nobody asked for. */
  reboot(): void {
    this.machine.reboot();
  }

  powerOn(): void {
    this.machine.powerOn();
  }

  /** Writes /run/reboot-required, as a package's hook would. */
  requestReboot(): void {
    this.files.write('/run/reboot-required', '');
    this.files.touch();
  }

  async stop(): Promise<void> {
    this.daemonIsScheduled = false;
    this.machine.powerOff();
    await this.killDaemon();
  }

  private launchDaemon(): void {
    if (this.process || !this.daemonIsScheduled || this.machine.power === 'off') return;
    const { kube, maskUpdateTimer = false, log = () => undefined } = this.options;
    const killed = new AbortController();
    const daemon = new Daemon({ host: this.hostUntil(killed.signal), kube, log, maskUpdateTimer });
    this.process = { daemon, killed };
    if (this.delivered) daemon.deliver(this.delivered.node);
  }

  private async killDaemon(): Promise<void> {
    const { daemon, killed } = this.process ?? {};
    this.process = undefined;
    killed?.abort();
    // `stop` rejects if it has to run a command, because a killed daemon can no longer reach the host.
    await daemon?.stop().catch(() => undefined);
  }

  /** The host as one run of the daemon sees it. Once that is killed, nothing that it still tries has any effect. */
  private hostUntil(killed: AbortSignal): HostApi {
    const { files, machine } = this;
    const ifAlive = async <T>(action: () => T | Promise<T>): Promise<T> => {
      killed.throwIfAborted();
      return await action();
    };
    return {
      run: async (argv) => {
        await ifAlive(() => this.options.onCommand?.(argv));
        return ifAlive(() => runOn(machine, argv, { signal: killed }));
      },
      readFile: (path) => ifAlive(() => files.read(path)),
      writeFile: (path, content) => ifAlive(() => files.write(path, content)),
      removeFile: (path) => ifAlive(() => files.remove(path)),
      readPipe: (path, onLine) =>
        ifAlive(() => {
          files.pipes.set(path, onLine);
          return () => void (files.pipes.get(path) === onLine && files.pipes.delete(path));
        }),
      watch: (onChange) => {
        files.onTouch = onChange;
        return () => (files.onTouch = undefined);
      },
    };
  }
}
