/** Clean-up that happens even when this process is killed with SIGKILL. */
import { spawn } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import type { Socket } from 'node:net';

export interface TemporaryFolder {
  path: string;
  remove(): Promise<void>;
}

/**
 * Runs a shell script, with `argument` as `$1`, if this process ends before the returned function is called.
 * A small shell waits on a pipe from us, which the kernel closes however we end.
 */
export function onOwnerDeath(script: string, argument: string): () => void {
  const watchdog = spawn('/bin/sh', ['-c', `read -r _ || { ${script}; }`, 'bootc-rollout-watchdog', argument], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watchdog.unref();
  (watchdog.stdin as Socket).unref();
  // The write fails if the watchdog has already exited, which is harmless.
  watchdog.stdin.on('error', () => undefined);
  return () => void watchdog.stdin.end('dismissed\n');
}

export async function temporaryFolder(prefix: string): Promise<TemporaryFolder> {
  const path = await mkdtemp(prefix);
  // The pause lets the servers that write here be killed first.
  const dismiss = onOwnerDeath('sleep 1; rm -rf -- "$1"', path);
  return {
    path,
    async remove() {
      await rm(path, { recursive: true, force: true, maxRetries: 3 });
      dismiss();
    },
  };
}
