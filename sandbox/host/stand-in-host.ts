import { execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer, type Server, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { CommandResult } from '../../daemon/host.js';
import { messageOf } from '../../model/text/text.js';
import { onOwnerDeath, temporaryFolder, type TemporaryFolder } from '../leftovers.js';
import { inPackage } from '../package.js';
import { Exit, parse } from './command.js';
import { FolderFiles } from './folder-files.js';
import { SimulatedMachine, type MachineOptions } from './machine.js';
import { PROGRAM_NAMES, runOn } from './programs.js';

/** Every stand-in executable is this: it hands its arguments and environment to the model, and acts out the answer. */
const standIn = (name: string, node: string): string => `#!${node}
const model = require('node:net').connect(__dirname + '/model.sock');
let answer = '';
model.write(JSON.stringify({ argv: [${JSON.stringify(name)}, ...process.argv.slice(2)], env: process.env }));
model.on('data', (chunk) => (answer += chunk)).on('end', () => {
  const { code, stdout, stderr } = JSON.parse(answer);
  if (code === null) process.kill(process.pid, 'SIGTERM');
  process.stdout.write(stdout);
  process.stderr.write(stderr);
  process.exitCode = code;
});
`;

/** What util-linux 2.38 has, as in Debian 12. It has no `--env`. */
const NSENTER_OPTIONS = [
  ...['a,all', 't,target=', 'm,mount', 'u,uts', 'i,ipc', 'n,net', 'p,pid', 'C,cgroup', 'U,user', 'T,time'],
  ...['S,setuid=', 'G,setgid=', 'preserve-credentials', 'r,root', 'w,wd', 'W,wdns=', 'F,no-fork', 'Z,follow-context'],
];

const PROGRAMS = { daemon: 'dist/daemon-bundle/main.cjs', full: 'dist/cli/main.js' };

interface StandInCall {
  argv: string[];
  env: Record<string, string>;
}

export interface StandInOptions extends MachineOptions {
  name: string;
  kubeconfig: string;
  /** After `daemon`, such as `--direct`. */
  daemonFlags?: string[];
  nodeFlags?: string[];
  /** The program of the daemon's image, which is the default, or of the full image. */
  program?: keyof typeof PROGRAMS;
  /** False if the caller decides which daemon runs after a boot. Default: true. */
  startsDaemonAtBoot?: boolean;
  /** What a newer nsenter has besides, for a daemon from another image. */
  moreNsenterOptions?: string[];
  /** Where the stand-ins find Node, if they run under another root. */
  interpreter?: string;
}

/**
 * The built daemon as a real process, on a simulated host. Its PATH holds only stand-in executables and its host root
 * is a temporary folder, so it cannot reach this machine's own nsenter, systemctl or files.
 */
export class StandInHost {
  readonly machine: SimulatedMachine;
  readonly files: FolderFiles;
  /** Every stand-in that was run, with its arguments. */
  readonly commands: string[][] = [];
  /** Every variable that a stand-in has inherited, as `NAME=value`. */
  readonly variables = new Set<string>();
  /** All that the daemon has printed. */
  output = '';
  daemon?: ChildProcess;
  /** The folder of the stand-in executables. They work wherever it is mounted. */
  readonly bin: string;
  private readonly server: Server;

  static async create(options: StandInOptions): Promise<StandInHost> {
    const host = new StandInHost(options, await temporaryFolder(join(tmpdir(), 'bootc-host-')));
    await once(host.server, 'listening');
    return host;
  }

  private constructor(
    private readonly options: StandInOptions,
    private readonly folder: TemporaryFolder,
  ) {
    this.files = new FolderFiles(join(folder.path, 'root'));
    const onShutdown = (): void => {
      void this.stopDaemon('SIGKILL');
      options.onShutdown?.();
    };
    const onBoot: MachineOptions['onBoot'] = (boot) => {
      options.onBoot?.(boot);
      if (options.startsDaemonAtBoot ?? true) this.startDaemon();
    };
    this.machine = new SimulatedMachine({ ...options, onShutdown, onBoot }, this.files);
    this.bin = join(folder.path, 'bin');
    mkdirSync(this.bin);
    this.server = createServer((client) => this.serve(client)).listen(join(this.bin, 'model.sock'));
    writeFileSync(join(this.bin, 'package.json'), '{"type":"commonjs"}');
    for (const name of [...PROGRAM_NAMES, 'nsenter', 'mkfifo']) {
      writeFileSync(join(this.bin, name), standIn(name, options.interpreter ?? process.execPath), { mode: 0o755 });
    }
  }

  startDaemon(): void {
    const { name, kubeconfig, daemonFlags = [], nodeFlags = [], program = 'daemon' } = this.options;
    const args = [...nodeFlags, inPackage(PROGRAMS[program]), 'daemon', '--host-root', this.files.root];
    // CRI-O sets `container` in every pod.
    const env = { PATH: this.bin, NODE_NAME: name, KUBECONFIG: kubeconfig, container: 'oci' };
    const daemon = (this.daemon = spawn(process.execPath, [...args, ...daemonFlags], { env }));
    for (const stream of [daemon.stdout, daemon.stderr]) stream.on('data', (text) => (this.output += String(text)));
    daemon.once('exit', onOwnerDeath('kill -9 "$1"', String(daemon.pid)));
  }

  /** Resolves with the exit status. */
  async stopDaemon(signal: NodeJS.Signals = 'SIGTERM'): Promise<number | null | undefined> {
    const { daemon } = this;
    this.daemon = undefined;
    if (daemon?.kill(signal)) await once(daemon, 'exit');
    return daemon?.exitCode;
  }

  async stop(): Promise<void> {
    this.machine.powerOff();
    await this.stopDaemon('SIGKILL');
    this.server.close();
    await this.folder.remove();
  }

  private serve(client: Socket): void {
    const killed = new AbortController();
    client.on('close', () => killed.abort()).on('error', () => client.destroy());
    client.once('data', (request) => {
      const { argv, env } = JSON.parse(String(request)) as StandInCall;
      for (const variable of Object.entries(env)) this.variables.add(variable.join('='));
      this.commands.push(argv);
      void this.run(argv, killed.signal).then((result) => client.end(JSON.stringify(result)));
    });
  }

  private async run(argv: string[], signal: AbortSignal): Promise<CommandResult> {
    if (argv[0] === 'nsenter') {
      const refusal = nsenterRefusal(argv.slice(1, argv.indexOf('--')), this.options.moreNsenterOptions);
      if (refusal) return { code: 1, stdout: '', stderr: `nsenter: ${refusal}\n` };
      return this.run(argv.slice(argv.indexOf('--') + 1), signal);
    }
    if (argv[0] !== 'mkfifo') return runOn(this.machine, argv, { signal });
    execFileSync('mkfifo', [this.files.at(argv.at(-1) ?? '')]);
    return { code: 0, stdout: '', stderr: '' };
  }
}

function nsenterRefusal(options: string[], alsoKnown: string[] = []): string | undefined {
  try {
    const { flags } = parse(options, [...NSENTER_OPTIONS, ...alsoKnown]);
    return flags.target === '1' && flags.mount && flags.pid ? undefined : 'these options do not lead to the host';
  } catch (error) {
    return error instanceof Exit ? error.stderr.trim() : messageOf(error);
  }
}
