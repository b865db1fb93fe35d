import { readFile } from 'node:fs/promises';
import type { TestProject } from 'vitest/node';
import { findPrograms } from '../../sandbox/programs/index.js';
import { SANDBOX_PROGRAMS, sandboxEnv, startSandbox, type EnvOverrides } from '../../sandbox/sandbox.js';

const PROGRAMS = [...SANDBOX_PROGRAMS, 'kubectl', 'crane', 'helm', 'prometheus', 'docker-compose'] as const;

interface Addresses {
  kubeconfig: string;
  temporalAddress: string;
  uiUrl?: string;
}

export interface SharedSandbox extends Addresses {
  /** To lay over `process.env`. */
  env: EnvOverrides;
  programs: Record<(typeof PROGRAMS)[number], string>;
}

declare module 'vitest' {
  export interface ProvidedContext {
    sandbox: SharedSandbox;
  }
}

/**
 * One sandbox for all integration tests, as `inject('sandbox')`. Tests keep apart by node names, labels and namespaces.
 * To use one that is already running, put its addresses in a JSON file and name that in BOOTC_ROLLOUT_TEST_SANDBOX.
 */
export default async function setup(project: TestProject) {
  const programs = await findPrograms(PROGRAMS, { onProgress: console.error });
  const file = process.env.BOOTC_ROLLOUT_TEST_SANDBOX;
  const started = file ? undefined : await startSandbox({ ui: true });
  const addresses: Addresses = started ?? JSON.parse(await readFile(file as string, 'utf8'));
  const { kubeconfig, temporalAddress, uiUrl } = addresses;
  project.provide('sandbox', { kubeconfig, temporalAddress, uiUrl, env: sandboxEnv(addresses), programs });
  return () => started?.stop();
}
