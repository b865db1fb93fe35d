import type { Invocation } from './command.js';
import { traitsOf } from './images.js';
import type { BootEntry, SimulatedMachine } from './machine.js';

const AUTH_FILES = ['/run/ostree/auth.json', '/etc/ostree/auth.json', '/usr/lib/ostree/auth.json'];
const IMAGE_BYTES = 800_000_000;
const PROGRESS_PERIOD_MS = 1_000;

/** Fetches an image as bootc would, and returns the digest of its manifest for this host. */
export async function pullImage(
  { machine, signal }: Invocation,
  { reference, enforcesSignature }: Omit<BootEntry, 'digest'>,
  progressPipe?: string,
): Promise<string> {
  const [name = '', given = ''] = reference.split('@');
  const repository = name.replace(/:[^/]*$/, '');
  const fail = (cause: string): Error => new Error(`Pulling: Creating importer: ${reference}: ${cause}`);
  if (machine.isComposefs && name !== repository) throw fail('references with both a tag and digest are not supported');
  if (enforcesSignature && !machine.isComposefs && acceptsAnything(machine)) {
    throw new Error('containers-policy.json specifies a default of `insecureAcceptAnything`; refusing usage');
  }
  const { unpullable, unsigned, credentials } = traitsOf(machine.settings.images, given);
  if (machine.faults.failPull) throw fail('pinging container registry: connection refused');
  if (credentials && credentials !== loginFor(machine, repository)) throw fail('unauthorized: authentication required');
  if (unpullable || !given) throw fail('manifest unknown');
  if (unsigned) throw fail('Source image rejected: A signature was required, but no signature exists');
  const digest = machine.manifestOf(reference);
  if (!digest) throw fail(`no image found in image index for architecture ${machine.settings.architecture}`);

  const report = (event: object): void => {
    if (progressPipe) machine.files.writeToPipe(progressPipe, JSON.stringify(event));
  };
  report({ type: 'Start', version: '0.1.0' });
  for (let spentMs = 0; spentMs < machine.settings.pullMs; spentMs += PROGRESS_PERIOD_MS) {
    const bytes = Math.round((IMAGE_BYTES * spentMs) / machine.settings.pullMs);
    report({ type: 'ProgressBytes', task: 'pulling', id: digest, bytesCached: 0, bytes, bytesTotal: IMAGE_BYTES });
    await sleep(Math.min(PROGRESS_PERIOD_MS, machine.settings.pullMs - spentMs), signal);
    signal?.throwIfAborted();
  }
  report({ type: 'ProgressSteps', task: 'importing', id: digest, steps: 1, stepsTotal: 1 });
  return digest;
}

/** Ends early on the signal. Unlike `node:timers/promises`, it follows a test's fake clock. */
function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal?.addEventListener('abort', wake);
  });
}

function acceptsAnything({ files }: SimulatedMachine): boolean {
  const policy = files.read('/etc/containers/policy.json');
  const rules = policy ? (JSON.parse(policy) as { default: { type: string }[] }).default : [];
  return rules.every((rule) => rule.type === 'insecureAcceptAnything');
}

/** Only the first file that exists, only `auth`, and only exact keys from the longest path down. */
function loginFor({ files }: SimulatedMachine, repository: string): string | undefined {
  const text = AUTH_FILES.map((path) => files.read(path)).find((content) => content !== undefined);
  const { auths = {} } = JSON.parse(text ?? '{}') as { auths?: Record<string, { auth?: string }> };
  const parts = repository.split('/');
  const scopes = parts.map((_, dropped) => parts.slice(0, parts.length - dropped).join('/'));
  const withScheme = Object.keys(auths).filter((key) => /^https?:\/\/([^/]+)/.exec(key)?.[1] === parts[0]);
  const entry = [...scopes, ...withScheme].map((key) => auths[key]).find(Boolean);
  return entry?.auth && Buffer.from(entry.auth, 'base64').toString();
}
