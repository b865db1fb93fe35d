import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { messageOf } from '../model/text/text.js';
import { onOwnerDeath } from './leftovers.js';

export interface OwnedProcess {
  child: ChildProcess;
  /** Resolves with a few words on how it ended, once all of its output has been read. */
  ended: Promise<string>;
}

/** A child that cannot outlive this process. Ctrl-C does not reach it, so its owner decides the order of stopping. */
export function spawnOwned(program: string, args: readonly string[], options: SpawnOptions): OwnedProcess {
  const child = spawn(program, args, { ...options, detached: true });
  if (child.pid !== undefined) child.once('exit', onOwnerDeath('kill -KILL "$1"', `${child.pid}`));
  const ended = new Promise<string>((resolve) => {
    child.on('error', (error) => resolve(`could not be run (${messageOf(error)})`));
    child.once('close', (code, signal) => resolve(signal ? `was ended by ${signal}` : `exited with code ${code}`));
  });
  return { child, ended };
}
