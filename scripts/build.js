// Compiles the source into dist/ and bundles the workflows and the daemon. Types are checked by `npm run lint`, not here.
import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync } from 'node:fs';
import { createRequire } from 'node:module';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { inProject, writeAtomically } from './files.js';

mkdirSync(inProject('dist'), { recursive: true });
const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
const incremental = ['--incremental', '--tsBuildInfoFile', inProject('dist/build.tsbuildinfo')];
execFileSync(process.execPath, [tsc, '--project', inProject('tsconfig.json'), '--noCheck', ...incremental], {
  stdio: 'inherit',
});
for (const program of ['dist/cli/main.js', 'dist/cli/plugin/main.js']) chmodSync(inProject(program), 0o755);

const { code } = await bundleWorkflowCode({
  workflowsPath: inProject('dist/workflows/index.js'),
  workflowInterceptorModules: ['query-guard', 'resets', 'unreadable-signals'].map((name) =>
    inProject(`dist/workflows/${name}.js`),
  ),
  // Built once for all workflows instead of once for each of a thousand children.
  preloadModules: [
    inProject('dist/model/api/schema/pool.js'),
    inProject('dist/model/api/schema/request.js'),
    inProject('dist/model/pool/packing.js'),
    inProject('dist/workflows/legacy/schema.js'),
  ],
  logger: new DefaultLogger('WARN'),
});
writeAtomically(inProject('dist/workflow-bundle.js'), code);

await import('./bundle.js');
