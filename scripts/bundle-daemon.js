// Bundles the daemon into dist/daemon-bundle/, which is all that its image holds. What the source imports on demand,
// such as the kubeconfig library, stays in files of its own, so that a pod never reads it into memory.
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'rolldown';

const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

const { output } = await build({
  input: inProject('cli/daemon-main.ts'),
  platform: 'node',
  write: false,
  output: {
    // CommonJS, because Node's loader of ES modules takes more memory.
    format: 'cjs',
    entryFileNames: 'main.cjs',
    chunkFileNames: '[name].cjs',
    comments: { legal: true, annotation: false, jsdoc: false },
  },
});

mkdirSync(inProject('dist/daemon-bundle'), { recursive: true });
for (const { fileName, code, isEntry } of output) {
  const file = inProject(`dist/daemon-bundle/${fileName}`);
  writeFileSync(`${file}.${process.pid}`, code, { mode: isEntry ? 0o755 : 0o644 });
  renameSync(`${file}.${process.pid}`, file);
}
