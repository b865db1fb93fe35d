import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { spawnOwned, type OwnedProcess } from '../../../sandbox/process.js';
import { eventually } from '../../support/wait.js';
import { Agent } from './agent.js';
import { accelerator, STEP_MS } from './settings.js';

export interface GuestOptions {
  name: string;
  /** Gets the agent's socket, and the console as NAME.log. */
  dir: string;
  disks: string[];
  cpus?: number;
  /** QEMU's options for what to boot. Asked before each boot. */
  bootOptions: () => Promise<string[]>;
  /** The loopback `address:port` behind each that the guest can reach. */
  forwards: Record<string, string>;
}

const quote = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;

/** One QEMU guest. QEMU ends at each reboot and is started again, so that the kernel to boot can be chosen anew. */
export class Guest {
  readonly name: string;
  private readonly agent: Agent;
  private readonly stopped: Promise<void>;
  private qemu?: OwnedProcess;
  private isWanted = true;

  constructor(private readonly options: GuestOptions) {
    this.name = options.name;
    this.agent = new Agent(join(options.dir, `${options.name}.sock`));
    this.stopped = this.keepRunning();
  }

  /** Boots after the first, soft ones included. */
  get reboots() {
    return Math.max(0, this.agent.starts - 1);
  }

  run(argv: readonly string[]) {
    return this.agent.run(argv.map(quote).join(' '));
  }

  /** Runs a script that has to succeed, and returns what it printed. */
  async sh(script: string) {
    const { code, stdout, stderr } = await this.agent.run(`set -e\n${script}`);
    if (code !== 0) throw new Error(`On ${this.name}, \`${script}\` ended with ${code}: ${stdout}${stderr}`);
    return stdout.trim();
  }

  async writeFile(path: string, content: string) {
    await this.sh(`mkdir -p "$(dirname ${quote(path)})"; printf %s ${quote(content)} >${quote(path)}`);
  }

  async bootcStatus() {
    return JSON.parse(await this.sh('bootc status --format=json')).status;
  }

  /** The agent may be up before udev has read the partitions, which bootc needs on composefs. */
  async settle() {
    await this.sh('udevadm settle');
  }

  /** A clean reboot. Resolves when the guest is back. */
  reboot(argv = ['systemctl', 'reboot']) {
    return this.untilNextBoot(() => this.run(argv));
  }

  /** Resolves when the guest is back. */
  cutPower() {
    return this.untilNextBoot(() => this.qemu.child.kill('SIGKILL'));
  }

  async stop() {
    this.isWanted = false;
    this.qemu?.child.kill('SIGKILL');
    await this.stopped;
    this.agent.close();
  }

  private async untilNextBoot(cause: () => unknown) {
    const { starts } = this.agent;
    await cause();
    await eventually(() => this.agent.starts > starts, { timeoutMs: STEP_MS, what: `${this.name} to boot` });
    await this.settle();
  }

  private async keepRunning() {
    const logFile = join(this.options.dir, `${this.name}.log`);
    while (this.isWanted) {
      const args = [...this.machineOptions(), ...(await this.options.bootOptions())];
      if (!this.isWanted) return;
      const log = openSync(logFile, 'a');
      this.qemu = spawnOwned('qemu-system-x86_64', args, { stdio: ['ignore', log, log] });
      closeSync(log);
      const ending = await this.qemu.ended;
      if (this.qemu.child.exitCode) throw new Error(`QEMU ${ending}. See ${logFile}.`);
    }
  }

  private machineOptions() {
    const { disks, forwards, cpus = 1 } = this.options;
    const routes = Object.entries(forwards).map(([from, to]) => `guestfwd=tcp:${from}-cmd:socat - TCP:${to}`);
    return [
      // Newer CPU models have vector instructions that are slow to emulate.
      ...['-machine', 'q35', '-accel', accelerator, '-cpu', accelerator === 'tcg' ? 'Nehalem' : 'host', '-m', '3G'],
      ...['-smp', `${cpus}`],
      ...['-nodefaults', '-no-reboot', '-display', 'none', '-serial', 'stdio', '-device', 'virtio-rng-pci'],
      // A killed QEMU loses the guest's memory, and nothing that the guest had written.
      ...disks.flatMap((disk) => ['-drive', `file=${disk},format=raw,if=virtio,cache=unsafe,discard=unmap`]),
      ...['-netdev', ['user,id=net,restrict=on,ipv6=off,net=10.96.0.0/16,host=10.96.2.2', ...routes].join(',')],
      ...['-device', 'virtio-net-pci,netdev=net,romfile='],
      ...['-chardev', `socket,id=agent,path=${this.agent.socket}`, '-device', 'virtio-serial-pci'],
      ...['-device', 'virtserialport,chardev=agent,name=test-agent'],
    ];
  }
}
