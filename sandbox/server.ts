import { randomInt } from 'node:crypto';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { spawnOwned, type OwnedProcess } from './process.js';

export const LOOPBACK = '127.0.0.1';
const START_TIMEOUT_MS = 120_000;
const PROBE_INTERVAL_MS = 100;
const PROBE_TIMEOUT_MS = 2_000;
const LOG_LINES_SHOWN = 10;
/** Below the range for outgoing connections, so that none of those takes a server's port while it is down. */
const PORT_RANGE = [15_000, 32_000] as const;
/** The servers share a few cores, so they trade memory for fewer collections, up to a point. */
const GO_SETTINGS = { GOGC: '400', GOMEMLIMIT: '6GiB' };

export interface ServerSpec {
  program: string;
  args: readonly string[];
  env?: Record<string, string>;
  /** Its home and working folder, which also gets its log. */
  dir: string;
  /** Asked again and again after a start. An error counts as "not yet". */
  isReady: () => Promise<boolean>;
}

/** One server program, which can be killed and started again with the same ports and data. */
export class Server {
  readonly logFile: string;
  private running?: OwnedProcess;

  constructor(private readonly spec: ServerSpec) {
    this.logFile = join(spec.dir, `${basename(spec.program)}.log`);
  }

  get pid(): number | undefined {
    return this.running?.child.pid;
  }

  /** Resolves once it is ready. Starting a running server only waits for that. */
  async start(): Promise<void> {
    const running = (this.running ??= this.spawn());
    const deadlineMs = Date.now() + START_TIMEOUT_MS;
    while (!(await this.spec.isReady().catch(() => false))) {
      const exit = await Promise.race([running.ended, sleep(PROBE_INTERVAL_MS)]);
      if (exit) throw this.failure(`${exit} while starting`);
      if (Date.now() > deadlineMs) throw this.failure(`was not ready after ${START_TIMEOUT_MS / 1000} s`);
    }
  }

  /** SIGKILL. Resolves once the process is gone. */
  async kill(): Promise<void> {
    this.running?.child.kill('SIGKILL');
    await this.running?.ended;
  }

  private spawn(): OwnedProcess {
    const { program, args, dir } = this.spec;
    const log = openSync(this.logFile, 'a');
    // None of the user's settings reach it: each of these programs reads some from the environment or the home folder.
    const env = { PATH: process.env.PATH, HOME: dir, ...GO_SETTINGS, ...this.spec.env };
    const running = spawnOwned(program, args, { cwd: dir, env, stdio: ['ignore', log, log] });
    closeSync(log);
    void running.ended.then(() => (this.running = undefined));
    return running;
  }

  private failure(what: string): Error {
    const tail = readFileSync(this.logFile, 'utf8').trimEnd().split('\n').slice(-LOG_LINES_SHOWN).join('\n');
    return new Error(`${this.spec.program} ${what}.${tail && ` Its log ends:\n${tail}`}`);
  }
}

export async function answersOk(url: string): Promise<boolean> {
  const reply = await fetch(url, { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) });
  await reply.arrayBuffer();
  return reply.ok;
}

const portsHandedOut = new Set<number>();

export async function freePort(): Promise<number> {
  for (let tries = 0; tries < 100; tries++) {
    const port = randomInt(...PORT_RANGE);
    if (portsHandedOut.has(port)) continue;
    portsHandedOut.add(port);
    if (await canListen(port)) return port;
  }
  throw new Error(`Found no free port on ${LOOPBACK} between ${PORT_RANGE.join(' and ')}.`);
}

function canListen(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const probe = createServer().once('error', () => resolve(false));
    probe.listen(port, LOOPBACK, () => probe.close(() => resolve(true)));
  });
}

/** `{ a: 1 }` as `--a=1`. */
export function flags(values: Record<string, string | number | boolean>): string[] {
  return Object.entries(values).map(([name, value]) => `--${name}=${value}`);
}
