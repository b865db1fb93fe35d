/** Runs the built images in private namespaces, much as a container runtime would. They share this machine's network. */
import { once } from 'node:events';
import { readFileSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFailed, onTestFinished } from 'vitest';
import type { StandInHost } from '../../sandbox/host/stand-in-host.js';
import { spawnOwned } from '../../sandbox/process.js';

const folder = process.env.BOOTC_ROLLOUT_IMAGES;
if (!folder) throw new Error('Run these tests with .ci/check-images, which builds the images.');

const NEW_NAMESPACES = ['--mount', '--cgroup', '--pid', '--fork', '--kill-child'];

function readImage(name: string) {
  const { OCIv1, Manifest } = JSON.parse(readFileSync(join(folder, `${name}.json`), 'utf8'));
  return { root: realpathSync(join(folder, name)), config: OCIv1.config, layers: JSON.parse(Manifest).layers };
}

export const images = { base: readImage('base'), daemon: readImage('daemon'), full: readImage('full') };

/** A process that ends with the test, and whose output is shown if the test fails. */
function start([program, ...args]: string[]) {
  const { child, ended } = spawnOwned(program, args, {});
  const running = { child, ended, output: '' };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (running.output += text));
  onTestFailed(() => console.log(`${args.join(' ')}\n${running.output}`));
  onTestFinished(async () => {
    // The whole group, because nsenter passes no signal on.
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGKILL');
    await ended;
  });
  return running;
}

/** Starts a PID 1 whose root is the stand-in's folder, and resolves with the file of its PID namespace. */
export async function bootHost(host: StandInHost): Promise<string> {
  const script = [join(import.meta.dirname, 'host.sh'), host.files.root, images.base.root, host.bin];
  const init = start(['unshare', ...NEW_NAMESPACES, ...script]);
  await Promise.race([once(init.child.stdout, 'data'), init.ended]);
  if (init.output !== 'ready\n') throw new Error(`The stand-in host did not start: ${init.output}`);
  return `/proc/${init.child.pid}/ns/pid_for_children`;
}

export interface Container {
  image: keyof typeof images;
  /** The default is the image's entry point. */
  command?: string[];
  args: string[];
  env: Record<string, string>;
  /** A folder with `token` and `ca.crt`. */
  serviceAccount: string;
  /** `UID:GID`. The default is the image's. */
  user?: string;
  /** From `bootHost`. Without it, the container has a PID namespace of its own. */
  hostPID?: string;
}

export function runContainer({ image, command, args, env, serviceAccount, user, hostPID }: Container) {
  const { root, config } = images[image];
  const variables = [...config.Env, 'HOME=/', ...Object.entries(env).map((variable) => variable.join('='))];
  return start([
    ...(hostPID ? ['nsenter', `--pid=${hostPID}`, 'unshare', '--mount'] : ['unshare', ...NEW_NAMESPACES]),
    ...[join(import.meta.dirname, 'container.sh'), root, serviceAccount, user ?? config.User],
    ...[...variables, ...(command ?? config.Entrypoint), ...args],
  ]);
}
