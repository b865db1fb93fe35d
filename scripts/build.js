// Compiles the source into dist/ and bundles the workflows and the daemon. Types are checked by `npm run lint`, not here.
import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'rolldown';
import { inProject, writeAtomically } from './files.js';

mkdirSync(inProject('dist'), { recursive: true });
const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
const incremental = ['--incremental', '--tsBuildInfoFile', inProject('dist/build.tsbuildinfo')];
execFileSync(process.execPath, [tsc, '--project', inProject('tsconfig.json'), '--noCheck', ...incremental], {
  stdio: 'inherit',
});
for (const program of ['dist/cli/main.js', 'dist/cli/plugin/main.js']) chmodSync(inProject(program), 0o755);

// The model keeps no state in its modules, so a worker loads them once, and not for each of a thousand children.
const workflowsPath = inProject('dist/workflows/index.js');
const { output } = await build({ input: workflowsPath, external: /^[^./]/, treeshake: false, write: false });
const modelModules = output[0].moduleIds.filter((id) => id.startsWith(inProject('dist/model/')));

const { code } = await bundleWorkflowCode({
  workflowsPath,
  workflowInterceptorModules: ['patch-markers', 'query-guard', 'resets', 'unreadable-signals'].map((name) =>
    inProject(`dist/workflows/${name}.js`),
  ),
  preloadModules: [
    ...modelModules,
    inProject('dist/workflows/legacy/schema.js'),
    inProject('dist/workflows/stack-traces.js'),
  ],
  logger: new DefaultLogger('WARN'),
});
writeAtomically(inProject('dist/workflow-bundle.js'), code);

await import('./bundle.js');
