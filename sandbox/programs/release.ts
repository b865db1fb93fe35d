import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { Agent, EnvHttpProxyAgent, interceptors, request, type Dispatcher } from 'undici';
import { messageOf } from '../../model/text/text.js';
import type { Download } from './catalog.js';

const SILENCE_MS = 60_000;
const MAX_REDIRECTS = 5;

/**
 * Downloads a release under `scratch`, checks it against its published SHA-256 and returns the program's path.
 * A mirror serves `https://HOST/PATH` as `MIRROR/HOST/PATH`, and is reached without a proxy.
 */
export async function fetchRelease(release: Download, using: { scratch: string; mirror?: string }): Promise<string> {
  const folder = await mkdtemp(join(using.scratch, 'release-'));
  const file = join(folder, basename(release.url));
  const agent = using.mirror ? new Agent() : new EnvHttpProxyAgent();
  let published: string;
  try {
    published = checksumIn(await (await open(release.checksumsUrl, using.mirror, agent)).text(), basename(file));
    await pipeline(await open(release.url, using.mirror, agent), createWriteStream(file));
  } finally {
    await agent.destroy();
  }
  const hash = createHash('sha256');
  await pipeline(createReadStream(file), hash);
  const actual = hash.digest('hex');
  if (actual !== published) {
    throw new Error(`${basename(file)} has the checksum ${actual}, but its makers published ${published}`);
  }
  if (!release.member) return file;
  await promisify(execFile)('tar', ['-xzf', file, '-C', folder, release.member]);
  return join(folder, release.member);
}

async function open(
  url: string,
  mirror: string | undefined,
  agent: Dispatcher,
): Promise<Dispatcher.ResponseData['body']> {
  const address = mirror ? `${mirror.replace(/\/$/, '')}/${url.replace('https://', '')}` : url;
  const dispatcher = agent.compose(interceptors.redirect({ maxRedirections: MAX_REDIRECTS }));
  try {
    const { statusCode, body } = await request(address, {
      dispatcher,
      headersTimeout: SILENCE_MS,
      bodyTimeout: SILENCE_MS,
    });
    if (statusCode === 200) return body;
    await body.dump();
    throw new Error(`HTTP ${statusCode}`);
  } catch (error) {
    throw new Error(`cannot download ${url}${mirror ? ' from the mirror' : ''}: ${messageOf(error)}`, { cause: error });
  }
}

/** Reads `sha256sum` output, or a file that holds one checksum and nothing else. */
function checksumIn(text: string, file: string): string {
  const lines = text.trim().split('\n');
  for (const line of lines) {
    const [, checksum, name] = /^([0-9a-f]{64})(?:\s+\*?(\S+))?$/.exec(line.trim()) ?? [];
    if (checksum && (name === undefined ? lines.length === 1 : basename(name) === file)) return checksum;
  }
  throw new Error(`no checksum is published for ${file}`);
}
