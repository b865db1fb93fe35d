import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { basename } from 'node:path';
import { isatty } from 'node:tty';
import getStream, { MaxBufferError } from 'get-stream';
import { MIB } from '../../model/api/limits.js';

const DEFAULT_API_VERSION = 'client.authentication.k8s.io/v1beta1';
const TIMEOUT_MS = 30_000;
/** Time for a person to log in. */
const LOGIN_TIMEOUT_MS = 5 * 60_000;

/** A user's `exec` in a kubeconfig. */
export interface ExecConfig {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  installHint?: string;
  provideClusterInfo?: boolean;
  interactiveMode?: 'Never' | 'IfAvailable' | 'Always';
}

/** The status of an ExecCredential. */
export interface ExecCredential {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

export interface PluginOptions {
  /** Its standard error is a log, which must hold no secret, and nobody is there to log in. */
  isService?: boolean;
}

/**
 * Runs a credential plugin. The client library's runner cannot end one, hides its prompts, and quotes its output in
 * errors, which enter histories and statuses.
 */
export class ExecPlugin {
  private cached?: ExecCredential;
  private asking?: Promise<ExecCredential>;
  private stopping?: AbortController;

  constructor(
    private readonly config: ExecConfig,
    private readonly options: PluginOptions,
    /** For a plugin with `provideClusterInfo`. */
    private readonly cluster?: object,
  ) {}

  /** Runs the plugin only when there is no credential that is still good, and never twice at once. */
  async credential(): Promise<ExecCredential> {
    if (this.cached && Date.now() < expiryOf(this.cached)) return this.cached;
    this.asking ??= this.ask().finally(() => (this.asking = undefined));
    return (this.cached = await this.asking);
  }

  forget(): void {
    this.cached = undefined;
  }

  stop(): void {
    this.stopping?.abort(this.failure('was stopped'));
  }

  private async ask(): Promise<ExecCredential> {
    const { apiVersion = DEFAULT_API_VERSION, interactiveMode } = this.config;
    const interactive = interactiveMode !== 'Never' && isatty(0);
    if (interactiveMode === 'Always' && !interactive) throw this.failure('needs a terminal on standard input');
    const request = { kind: 'ExecCredential', apiVersion, spec: { cluster: this.cluster, interactive } };
    const status = statusIn(await this.run(request, interactive));
    if (status?.token || (status?.clientCertificateData && status.clientKeyData)) return status;
    throw this.failure('printed no ExecCredential with a token, or with a certificate and its key');
  }

  private async run(request: object, interactive: boolean): Promise<string> {
    const { command, args, env } = this.config;
    const hasTerminal = interactive || isatty(2);
    const isUnattended = this.options.isService && !hasTerminal;
    const variables = Object.fromEntries((env ?? []).map(({ name, value }) => [name, value]));
    const child = spawn(command, args ?? [], {
      env: { ...process.env, ...variables, KUBERNETES_EXEC_INFO: JSON.stringify(request) },
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', isUnattended ? 'ignore' : 'inherit'],
      // In a process group of its own it can be ended with all that it started, but it cannot use a terminal.
      detached: !hasTerminal,
    });
    const stopping = (this.stopping = new AbortController());
    const timeoutMs = isUnattended ? TIMEOUT_MS : LOGIN_TIMEOUT_MS;
    const timer = setTimeout(() => stopping.abort(this.failure(`gave no answer in ${timeoutMs / 1000} s`)), timeoutMs);
    const kill = (): void => void (child.pid && killIfAlive(hasTerminal ? child.pid : -child.pid));
    process.once('exit', kill);
    try {
      const exit = once(child, 'close', stopping) as Promise<[number | null, string | null]>;
      const [output, [code, signal]] = await Promise.all([getStream(child.stdout, { maxBuffer: MIB }), exit]).catch(
        (error: unknown) => {
          kill();
          child.stdout.destroy();
          stopping.signal.throwIfAborted();
          throw this.failure(this.explain(error));
        },
      );
      if (code === 0) return output;
      const advice = isUnattended ? '. Run kubectl with this kubeconfig to see why' : '';
      throw this.failure(`failed with ${signal ?? `exit status ${code}`}${advice}`);
    } finally {
      clearTimeout(timer);
      process.off('exit', kill);
    }
  }

  private explain(error: unknown): string {
    if (error instanceof MaxBufferError) return 'printed too much';
    const { code } = error as NodeJS.ErrnoException;
    const hint = this.config.installHint?.trim().replace(/\s+/g, ' ').replace(/\.$/, '');
    return code === 'ENOENT' ? `was not found${hint ? `. ${hint}` : ''}` : `could not be started (${code})`;
  }

  private failure(problem: string): Error {
    return new Error(`the credential plugin ${basename(this.config.command)} ${problem}.`);
  }
}

/** One that names no time is good until the API server refuses it. */
export function expiryOf({ expirationTimestamp = '' }: ExecCredential): number {
  return Date.parse(expirationTimestamp) || Infinity;
}

function statusIn(output: string): ExecCredential | undefined {
  try {
    return (JSON.parse(output) as { status?: ExecCredential }).status;
  } catch {
    // The parser's error quotes its input.
    return undefined;
  }
}

function killIfAlive(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL');
  } catch {
    // It has ended by itself.
  }
}
