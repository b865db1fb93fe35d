import type { Define } from './empty-program.js';

/** Both images define the command with this, so that a pod's arguments work with either. */
export function defineDaemon(define: Define): void {
  define(
    'daemon',
    'drive bootc on the node that NODE_NAME names',
    () => import('./commands/daemon.js'),
    'daemon',
    'daemon --direct --host-root /',
  )
    .option('--host-root <dir>', "where the host's files are", '/proc/1/root')
    .option('--direct', 'run commands without nsenter, as a host service', false)
    .option('--mask-update-timer', "mask bootc's own update timer instead of refusing to stage", false);
}
