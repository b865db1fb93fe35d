import { accessSync, constants, statSync } from 'node:fs';
import { chmod, mkdir, rename } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { messageOf } from '../../model/text/text.js';
import { temporaryFolder } from '../leftovers.js';
import { programNamed, thisPlatform, type ProgramName } from './catalog.js';
import { CONDA_TOOLS, fetchFromConda } from './conda.js';
import { fetchRelease } from './release.js';

export type { ProgramName } from './catalog.js';

/** Told of each install before it starts. */
type OnProgress = (message: string) => void;

export interface FindOptions {
  onProgress?: OnProgress;
  /** Where PATH and the `BOOTC_ROLLOUT_BIN`, `_CACHE` and `_MIRROR` settings are read. */
  env?: NodeJS.ProcessEnv;
}

interface Source {
  title: string;
  fetch: () => Promise<string>;
}

/** Looks in `BOOTC_ROLLOUT_BIN`, on PATH and in the cache, and installs what is missing into the cache. */
export async function findPrograms<Name extends ProgramName>(
  names: readonly Name[],
  options: FindOptions = {},
): Promise<Record<Name, string>> {
  const env = options.env ?? process.env;
  const missing = names.filter((name) => locate(name, env) === undefined);
  if (missing.length > 0) await installAll(missing, env, options.onProgress);
  return Object.fromEntries(names.map((name) => [name, locate(name, env)])) as Record<Name, string>;
}

function locate(name: ProgramName, env: NodeJS.ProcessEnv): string | undefined {
  return search(name, env) ?? [cachedPath(name, env)].find(isProgram);
}

function search(name: string, env: NodeJS.ProcessEnv): string | undefined {
  const folders = [env.BOOTC_ROLLOUT_BIN, ...(env.PATH?.split(delimiter) ?? [])];
  return folders.flatMap((folder) => (folder ? [resolve(folder, name)] : [])).find(isProgram);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function cacheFolder(env: NodeJS.ProcessEnv): string {
  return resolve(env.BOOTC_ROLLOUT_CACHE || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'bootc-rollout'));
}

/** The version is in the path, so that a new pin means a new install. */
function cachedPath(name: ProgramName, env: NodeJS.ProcessEnv): string {
  return join(cacheFolder(env), `${name}-${programNamed(name).version}`, name);
}

async function installAll(names: ProgramName[], env: NodeJS.ProcessEnv, onProgress?: OnProgress): Promise<void> {
  const cache = cacheFolder(env);
  const scratch = await mkdir(cache, { recursive: true })
    .then(() => temporaryFolder(join(cache, 'installing-')))
    .catch((error: unknown) => {
      throw new Error(`Cannot write to ${cache} (${messageOf(error)}). Set BOOTC_ROLLOUT_CACHE to another folder.`);
    });
  const failures = new Map<ProgramName, string[]>();
  try {
    for (const name of names) {
      const problems = await install(name, sourcesOf(name, scratch.path, env), env, onProgress);
      if (problems) failures.set(name, problems);
    }
  } finally {
    await scratch.remove();
  }
  if (failures.size > 0) throw new Error(whatToInstall(failures));
}

/** Returns what went wrong with each source, unless one of them worked. */
async function install(
  name: ProgramName,
  sources: Source[],
  env: NodeJS.ProcessEnv,
  onProgress?: OnProgress,
): Promise<string[] | undefined> {
  const target = cachedPath(name, env);
  const problems: string[] = [];
  for (const source of sources) {
    if (isProgram(target)) return undefined;
    onProgress?.(`Installing ${name} from ${source.title} into ${cacheFolder(env)}`);
    try {
      const fetched = await source.fetch();
      await chmod(fetched, 0o755);
      await mkdir(dirname(target), { recursive: true });
      // One rename within the cache: other processes see the whole program or none of it.
      await rename(fetched, target);
      return undefined;
    } catch (error) {
      problems.push(messageOf(error));
    }
  }
  return problems;
}

function sourcesOf(name: ProgramName, scratch: string, env: NodeJS.ProcessEnv): Source[] {
  const program = programNamed(name);
  const sources: Source[] = [];
  const packageSpec = program.conda;
  const tool = CONDA_TOOLS.map((candidate) => search(candidate, env)).find(Boolean);
  if (packageSpec && tool) {
    sources.push({ title: 'conda-forge', fetch: () => fetchFromConda({ name, packageSpec }, { tool, scratch, env }) });
  }
  const release = program.release(thisPlatform());
  if (release) {
    const mirror = env.BOOTC_ROLLOUT_MIRROR;
    sources.push({ title: "its makers' release", fetch: () => fetchRelease(release, { scratch, mirror }) });
  }
  return sources;
}

function whatToInstall(failures: Map<ProgramName, string[]>): string {
  const { os, arch } = thisPlatform();
  const lines = [...failures].map(([name, problems]) => {
    const why = problems.join('; ') || `its makers publish no build for ${os}/${arch}`;
    return `  ${name} ${programNamed(name).version}: ${why}`;
  });
  return [
    'These programs are needed and could not be installed:',
    ...lines,
    'Put them on PATH or in the folder that BOOTC_ROLLOUT_BIN names, or install micromamba and run this again.',
  ].join('\n');
}
