import type { Log } from './host.js';

/** One JSON object a line. A retry that fails in the same way as the last is not logged again. */
export function createLog(node: string): Log {
  let previous: string | undefined;
  return (level, msg) => {
    if (level === 'warn' && msg === previous) return;
    previous = msg;
    process.stdout.write(`${JSON.stringify({ level, time: new Date().toISOString(), node, msg })}\n`);
  };
}
