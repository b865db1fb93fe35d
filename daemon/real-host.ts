import { spawn, type ChildProcess } from 'node:child_process';
import { closeSync, constants, existsSync, fstatSync, openSync, watch, type FSWatcher } from 'node:fs';
import { mkdir, open, readFile, readlink, rename, rm } from 'node:fs/promises';
import { Socket } from 'node:net';
import { delimiter, dirname, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { outputOf, type CommandResult, type HostApi } from './host.js';

/** Only options that util-linux 2.38 has. Entering the mount namespace also moves to the host's `/`. */
const NSENTER = 'nsenter --target 1 --mount --pid --cgroup --setuid 0 --setgid 0 --'.split(' ');
/** All that a command inherits. With the pod's variables, bootc may decide that it is in a container and refuse. */
const HOST_ENV = { PATH: '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' };
const COMMAND_TIMEOUT_MS = 5 * 60_000;
const MAX_OUTPUT_LENGTH = 1_000_000;
const MAX_SYMLINKS = 8;
const SETTLE_MS = 250;
/** Locking, the update timer and most composefs changes give no event. */
const POLL_MS = 60_000;
/** Folders whose events mean a change, with the names that count. */
const WATCHED: Record<string, RegExp> = {
  '/ostree/bootc': /^bootc$/,
  '/sysroot/state/deploy': /./,
  '/run': /^reboot-required$/,
  '/run/ostree': /^staged-deployment/,
};

/** The node itself: commands through nsenter, or `direct`ly for a host service, and files from under `root`. */
export class RealHost implements HostApi {
  private readonly children = new Set<ChildProcess>();

  constructor(
    private readonly root: string,
    private readonly direct: boolean,
  ) {}

  run(argv: readonly string[], timeoutMs = COMMAND_TIMEOUT_MS): Promise<CommandResult> {
    const [program = '', ...args] = this.direct ? argv : [...NSENTER, ...argv];
    const file = onOwnPath(program);
    if (!file) return Promise.resolve({ code: 127, stdout: '', stderr: `${program} is not on PATH.` });
    return new Promise((done, fail) => {
      // A process group of its own, because nsenter forks and passes no signal on.
      const child = spawn(file, args, { env: HOST_ENV, cwd: '/', stdio: ['ignore', 'pipe', 'pipe'], detached: true });
      const output = { stdout: '', stderr: '' };
      const giveUp = (): void => {
        killGroup(child);
        const hint = argv[0] === 'bootc' ? ' Is another bootc command running on the host?' : '';
        fail(new Error(`\`${argv.join(' ')}\` did not end within ${timeoutMs / 1000} s.${hint}`));
      };
      const timer = timeoutMs > 0 ? setTimeout(giveUp, timeoutMs) : undefined;
      const end = (code: number | null): void => {
        clearTimeout(timer);
        this.children.delete(child);
        done({ code, ...output });
      };
      this.children.add(child);
      child.on('close', end).on('error', (error) => {
        output.stderr = error.message;
        end(127);
      });
      for (const stream of ['stdout', 'stderr'] as const) {
        child[stream].setEncoding('utf8').on('data', (text: string) => {
          output[stream] = (output[stream] + text).slice(-MAX_OUTPUT_LENGTH);
        });
      }
    });
  }

  async readFile(path: string): Promise<string | undefined> {
    // The kernel would follow an absolute link into the pod's own root. auth.json is often a link.
    for (let links = 0; links < MAX_SYMLINKS; links++) {
      const destination = await readlink(join(this.root, path)).catch(() => undefined);
      if (destination === undefined) break;
      path = resolve(dirname(path), destination);
    }
    try {
      return await readFile(join(this.root, path), 'utf8');
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
      throw error;
    }
  }

  async writeFile(path: string, content: string): Promise<void> {
    const file = await this.withFolder(path);
    const draft = `${file}.bootc-rollout`;
    await rm(draft, { force: true });
    await flushed(draft, 'wx', content);
    await rename(draft, file);
    await flushed(dirname(file), 'r');
  }

  removeFile(path: string): Promise<void> {
    return rm(join(this.root, path), { force: true });
  }

  async readPipe(path: string, onLine: (line: string) => void): Promise<() => void> {
    const file = await this.withFolder(path);
    await this.removeFile(path);
    await outputOf(this, ['mkfifo', '--mode=600', path]);
    // Open for writing too, so that there is no end of file before bootc has opened it.
    const fd = openSync(file, constants.O_RDWR | constants.O_NONBLOCK);
    if (!fstatSync(fd).isFIFO()) {
      closeSync(fd);
      throw new Error(`${path} is not a FIFO.`);
    }
    const pipe = new Socket({ fd, writable: false });
    createInterface({ input: pipe })
      .on('line', onLine)
      .on('error', () => pipe.destroy());
    return () => void pipe.destroy();
  }

  watch(onChange: () => void): () => void {
    const watchers = new Map<string, FSWatcher>();
    let settling: NodeJS.Timeout | undefined;
    const changed = (): void => {
      settling ??= setTimeout(() => {
        settling = undefined;
        watchMissing();
        onChange();
      }, SETTLE_MS);
    };
    const watchMissing = (): void => {
      for (const [folder, names] of Object.entries(WATCHED)) {
        if (watchers.has(folder)) continue;
        try {
          const watcher = watch(join(this.root, folder), (_event, name) => names.test(name ?? '') && changed());
          watchers.set(folder, watcher);
          watcher.on('error', () => watchers.delete(folder));
        } catch {
          // Each backend has only some of the folders, and polling covers a host that is out of inotify watches.
        }
      }
    };
    watchMissing();
    const poll = setInterval(changed, POLL_MS);
    return () => {
      clearInterval(poll);
      clearTimeout(settling);
      for (const watcher of watchers.values()) watcher.close();
    };
  }

  close(): void {
    for (const child of this.children) killGroup(child);
  }

  private async withFolder(path: string): Promise<string> {
    const file = join(this.root, path);
    await mkdir(dirname(file), { recursive: true });
    return file;
  }
}

/** `spawn` would search the PATH that the command is given, which is the host's and not this process's. */
function onOwnPath(program: string): string | undefined {
  const folders = (process.env.PATH ?? HOST_ENV.PATH).split(delimiter);
  return folders.map((folder) => resolve(folder, program)).find((file) => existsSync(file));
}

async function flushed(path: string, flags: string, content?: string): Promise<void> {
  const handle = await open(path, flags, 0o600);
  try {
    if (content !== undefined) await handle.writeFile(content);
    await handle.sync();
  } finally {
    await handle.close();
  }
}

function killGroup({ pid }: ChildProcess): void {
  try {
    if (pid) process.kill(-pid, 'SIGKILL');
  } catch {
    // It has just ended by itself.
  }
}
