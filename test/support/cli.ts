import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { inject } from 'vitest';
import { inPackage } from '../../sandbox/package.js';
import type { EnvOverrides } from '../../sandbox/sandbox.js';

export interface Ran {
  code: number | string;
  stdout: string;
  stderr: string;
}

interface RunOptions {
  env?: EnvOverrides;
  input?: string;
  /** The folder of the built package whose CLI runs. The default is this one. */
  build?: string;
}

function run(program: string, args: readonly string[], { env, input }: RunOptions): Promise<Ran> {
  const options = { env: { ...process.env, ...inject('sandbox').env, ...env }, timeout: 280_000 };
  return new Promise((resolve) => {
    const child = execFile(program, args, options, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? `${error.signal}`) : 0, stdout, stderr }),
    );
    child.stdin?.end(input);
  });
}

/** The built executable, pointed at the shared sandbox. */
export function cli(args: readonly string[], options: RunOptions = {}) {
  return run(process.execPath, [join(options.build ?? inPackage('.'), 'dist/cli/main.js'), ...args], options);
}

/** Temporal's own CLI, pointed at the shared sandbox. */
export function temporalCli(args: readonly string[], options: RunOptions = {}) {
  return run(inject('sandbox').programs.temporal, args, options);
}
