// Bundles the two parts of dist/ whose size matters.
import { mkdirSync } from 'node:fs';
import { build } from 'rolldown';
import { inProject, writeAtomically } from './files.js';

// Only the library's own requests use it, and outside node_modules it prints a deprecation warning on Node 24.
const withoutNodeFetch = {
  name: 'without-node-fetch',
  resolveId: (id) => (id === 'node-fetch' ? '\0node-fetch' : null),
  load: (id) => (id === '\0node-fetch' ? 'export default undefined; export const Headers = undefined;' : null),
};

async function bundle(source, folder, options) {
  const { output } = await build({
    input: inProject(source),
    platform: 'node',
    write: false,
    // Loading the kubeconfig parser would otherwise load every generated class of the Kubernetes API.
    treeshake: { moduleSideEffects: [{ test: /client-node\/dist\/gen\//, sideEffects: false }] },
    plugins: [withoutNodeFetch],
    output: { comments: { legal: true, annotation: false, jsdoc: false }, ...options },
  });
  mkdirSync(inProject(folder), { recursive: true });
  for (const { fileName, code, isEntry } of output) {
    writeAtomically(inProject(`${folder}/${fileName}`), code, { mode: isEntry ? 0o755 : 0o644 });
  }
}

// All that the daemon's image holds. It is CommonJS, because Node's loader of ES modules takes more memory. What the
// source imports on demand stays in files of its own, so that a pod never reads it into memory.
await bundle('cli/daemon-main.ts', 'dist/daemon-bundle', {
  format: 'cjs',
  entryFileNames: 'main.cjs',
  chunkFileNames: '[name].cjs',
});

// Most commands read a kubeconfig. Unbundled, its library takes most of a second to load.
await bundle('adapters/kube/kubeconfig.ts', 'dist/adapters/kube', { format: 'esm', codeSplitting: false });
