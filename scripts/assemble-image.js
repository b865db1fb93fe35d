// Copies what the full image runs from a built checkout into a new folder: node scripts/assemble-image.js FOLDER
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const [destination] = process.argv.slice(2);
if (!destination) throw new Error('Name the folder to fill.');

/** Temporal's worker loads these only to bundle workflows, which the build has done. */
const BUNDLER = ['@swc/core', 'memfs', 'source-map-loader', 'swc-loader', 'unionfs', 'webpack'];
const NEVER_LOADED = /(\.(map|[cm]?ts|tsbuildinfo)|(README|CHANGELOG)\.md)$/i;
const BRIDGE = 'node_modules/@temporalio/core-bridge';
const nativeModule = createRequire(import.meta.url)(join(root, BRIDGE, 'common.js')).getPrebuiltPath();
const LEFT_OUT = ['dist/bench', 'dist/daemon-bundle', `${BRIDGE}/releases`, `${BRIDGE}/sdk-core`, `${BRIDGE}/src`];

const { packages } = JSON.parse(readFileSync(join(root, 'package-lock.json'), 'utf8'));

/** Where Node finds a package from a folder. An optional one may be nowhere. */
function locate(name, from) {
  const path = join(from, 'node_modules', name);
  if (existsSync(join(root, path))) return path;
  return dirname(from) === from ? undefined : locate(name, dirname(from));
}

// A Set's loop also visits what is added during it.
const needed = new Set(['']);
for (const path of needed) {
  const { dependencies, optionalDependencies, peerDependencies, peerDependenciesMeta } = packages[path];
  for (const name of Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies })) {
    if (name.startsWith('@types/') || peerDependenciesMeta?.[name]?.optional) continue;
    if (path === 'node_modules/@temporalio/worker' && BUNDLER.includes(name)) continue;
    needed.add(locate(name, path) ?? '');
  }
}
needed.delete('');

const isKept = (file) =>
  basename(file) !== 'node_modules' && !NEVER_LOADED.test(file) && !LEFT_OUT.includes(relative(root, file));
for (const path of ['package.json', 'dist', 'deploy/crds', ...needed, relative(root, nativeModule)]) {
  cpSync(join(root, path), join(destination, path), { recursive: true, filter: isKept });
}
