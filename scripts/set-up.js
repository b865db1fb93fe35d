// Makes a fresh clone ready to run: installs the dependencies if they are missing or stale, then builds.
// It runs before anything is installed, so it imports nothing but Node's own modules.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

const root = new URL('..', import.meta.url);
const modifiedAtMs = (path) => statSync(new URL(path, root), { throwIfNoEntry: false })?.mtimeMs ?? -Infinity;

function run(title, program, args) {
  const { status, error } = spawnSync(program, args, { cwd: fileURLToPath(root), stdio: 'inherit' });
  if (status === 0) return;
  console.error(`Set-up stopped: ${title} ${error ? `could not be run (${error.message})` : 'failed'}.`);
  process.exit(status ?? 1);
}

// npm writes this file last, so an interrupted install does not count. In one install it and the lock file are
// written moments apart, in either order.
const SAME_INSTALL_MS = 2000;
if (modifiedAtMs('node_modules/.package-lock.json') + SAME_INSTALL_MS < modifiedAtMs('package-lock.json')) {
  console.error('Installing the dependencies');
  // No dependency needs its install script: the native parts come prebuilt.
  run('npm ci', 'npm', ['ci', '--ignore-scripts', '--include=dev', '--no-audit', '--no-fund']);
}
run('the build', process.execPath, ['scripts/build.js']);
