/** The commands that prepare and check an installation. */
import type { ClusterChoice } from '../../adapters/kube/connection.js';
import { diagnose } from '../../starter/doctor/index.js';
import { registerSearchAttributes } from '../../starter/search-attributes.js';
import { EXIT, type ExitCode } from '../exit-codes.js';
import { renderFindings } from '../render/findings.js';
import { withRollouts } from '../session.js';
import { say, show } from '../terminal.js';

export async function setup(): Promise<void> {
  const added = await withRollouts({}, ({ client }) => registerSearchAttributes(client));
  say(added.length > 0 ? `Registered ${added.join(', ')}.` : 'The search attributes are registered already.');
}

export async function doctor(options: ClusterChoice & { output: string }): Promise<ExitCode> {
  const findings = await diagnose(options);
  show(findings, options.output, renderFindings);
  const failures = findings.filter(({ state }) => state === 'failed');
  if (failures.some(({ check }) => check === 'Temporal' || check === 'Worker')) return EXIT.unavailable;
  return failures.length > 0 ? EXIT.failed : EXIT.ok;
}
