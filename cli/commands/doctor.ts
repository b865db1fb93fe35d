import type { ClusterChoice } from '../../adapters/kube/connection.js';
import { diagnose } from '../../starter/doctor/index.js';
import { EXIT, type ExitCode } from '../exit-codes.js';
import { renderFindings } from '../render/findings.js';
import { show } from '../terminal.js';

export async function run(options: ClusterChoice & { output: string }): Promise<ExitCode> {
  const findings = await diagnose(options);
  show(findings, options.output, renderFindings);
  const failures = findings.filter(({ state }) => state === 'failed');
  if (failures.some(({ check }) => check === 'Temporal' || check === 'Worker')) return EXIT.unavailable;
  return failures.length > 0 ? EXIT.failed : EXIT.ok;
}
