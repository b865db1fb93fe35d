import { messageOf } from '../../model/text/text.js';

export type CheckName = 'Temporal' | 'Worker' | 'Cluster' | 'CRDs' | 'RBAC' | 'Daemons' | 'Leftovers';

export interface Verdict {
  /** `skipped`: something that it needs has failed. */
  state: 'ok' | 'warning' | 'failed' | 'skipped';
  message: string;
  fix?: string;
  /** All that it is about. The message names only a few. */
  nodes?: string[];
}

export interface Finding extends Verdict {
  check: CheckName;
}

export const ok = (message: string): Verdict => ({ state: 'ok', message });
export const warning = (message: string, fix: string): Verdict => ({ state: 'warning', message, fix });
export const failed = (message: string, fix: string): Verdict => ({ state: 'failed', message, fix });

export function skipped(checks: readonly CheckName[], needed: string): Finding[] {
  return checks.map((check) => ({ check, state: 'skipped', message: `It needs ${needed}.` }));
}

/** A check that cannot be made has failed, and the others go on. */
export async function attempt(check: CheckName, examine: () => Promise<Verdict[]>): Promise<Finding[]> {
  const verdicts = await examine().catch((error: unknown) => [
    failed(`Could not check. ${messageOf(error)}`, "Run this again, with an admin's credentials if it was refused."),
  ]);
  return verdicts.map((verdict) => ({ check, ...verdict }));
}
