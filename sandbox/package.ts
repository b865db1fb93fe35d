import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

/** A path from the package's root, whether this code runs from the source or from `dist/`. */
export function inPackage(path: string): string {
  return join(dirname(createRequire(import.meta.url).resolve('bootc-rollout/package.json')), path);
}
