import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { temporaryFolder } from '../../sandbox/leftovers.js';
import { inPackage } from '../../sandbox/package.js';
import { cacheFolder } from '../../sandbox/programs/index.js';

const run = promisify(execFile);

export interface Release {
  version: string;
  commit: string;
}

/** The release that today's code must be able to take over from. */
export const RELEASE: Release = { version: '0.1.0', commit: 'ba1f894b3b325efe1a1e13494dd79d05c33c2870' };

/** The root of the release's package, once `buildRelease` has made it. */
export const releaseFolder = ({ commit } = RELEASE) => join(cacheFolder(process.env), `release-${commit.slice(0, 12)}`);

/** For Vitest's `server.deps.external`, so that Node loads a release as it was built. */
export const RELEASED_MODULES = /\/release-[0-9a-f]{12}\//;

/** Builds a release from this repository's history, with its own lock file, unless the cache has it. */
export async function buildRelease(release = RELEASE): Promise<string> {
  const folder = releaseFolder(release);
  if (existsSync(folder)) return folder;
  await requireCommit(release);
  console.error(`Building release ${release.version} into ${folder}`);
  await mkdir(cacheFolder(process.env), { recursive: true });
  const scratch = await temporaryFolder(join(cacheFolder(process.env), 'building-'));
  try {
    const [archive, cwd] = [join(scratch.path, 'source.tar'), join(scratch.path, 'package')];
    await run('git', ['archive', '--prefix=package/', '--output', archive, release.commit], { cwd: inPackage('.') });
    await run('tar', ['-xf', archive], { cwd: scratch.path });
    await run('npm', ['ci', '--ignore-scripts', '--include=dev', '--no-audit', '--no-fund'], { cwd });
    await run('npm', ['run', 'build'], { cwd });
    // One rename, so that others see a whole build or none. It fails if another process got there first.
    await rename(cwd, folder).catch((error) => {
      if (!existsSync(folder)) throw error;
    });
  } finally {
    await scratch.remove();
  }
  return folder;
}

async function requireCommit({ version, commit }: Release) {
  try {
    await run('git', ['cat-file', '-e', `${commit}^{commit}`], { cwd: inPackage('.') });
  } catch (cause) {
    const advice = 'Use a clone with the whole history. In a shallow one, run: git fetch --unshallow';
    throw new Error(`Release ${version} is built from commit ${commit}, which is not in this clone. ${advice}`, {
      cause,
    });
  }
}
