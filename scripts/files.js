import { renameSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

export const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

/** A process that starts during a build reads the old file or the new one, and never half of one. */
export function writeAtomically(file, content, options) {
  writeFileSync(`${file}.${process.pid}`, content, options);
  renameSync(`${file}.${process.pid}`, file);
}
