/** Runs the manual's commands as they stand. */
import { execFile } from 'node:child_process';
import { readFileSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { promisify } from 'node:util';
import { inject } from 'vitest';
import { inPackage } from '../../sandbox/package.js';
import type { EnvOverrides } from '../../sandbox/sandbox.js';

/** The code blocks of one language under a second-level heading. */
export function blocksOf(page: string, heading: string, language = 'sh'): string[] {
  const sections = readFileSync(inPackage(page), 'utf8').split(/^## /m);
  const section = sections.find((each) => each.startsWith(`${heading}\n`));
  if (!section) throw new Error(`${page} has no section "${heading}".`);
  return [...section.matchAll(new RegExp(`\`\`\`${language}\n([^\`]+)\`\`\``, 'g'))].map(([, block]) => block.trim());
}

interface ShellOptions {
  /** What each command's name stands for. */
  programs: Record<string, string[]>;
  env: EnvOverrides;
  cwd: string;
}

/** Resolves with the standard output, and fails with all output at the first command that fails. */
export async function shell(script: string, { programs, env, cwd }: ShellOptions): Promise<string> {
  const functions = Object.entries(programs).map(([name, argv]) => `${name}() { '${argv.join("' '")}' "$@"; }`);
  const options = { cwd, env: { ...process.env, ...env }, timeout: 280_000 };
  const { stdout } = await promisify(execFile)('bash', ['-ec', [...functions, script].join('\n')], options).catch(
    (error) => Promise.reject(new Error(`This failed:\n${script}\n${error.stdout}${error.stderr}`)),
  );
  return stdout;
}

/** A shell with kubectl, our plugin, helm and our CLI. kubectl finds plugins on the PATH, so ours is linked into `pluginDir`. */
export function adminShell(pluginDir: string, { env, cwd }: Omit<ShellOptions, 'programs'>) {
  symlinkSync(inPackage('dist/cli/plugin/main.js'), join(pluginDir, 'kubectl-bootc_rollout'));
  const { kubectl, helm } = inject('sandbox').programs;
  const programs = {
    kubectl: [kubectl],
    helm: [helm],
    'bootc-rollout': [process.execPath, inPackage('dist/cli/main.js')],
  };
  const PATH = [pluginDir, process.env.PATH].join(delimiter);
  return (script: string) => shell(script, { programs, env: { ...env, PATH }, cwd });
}
