import type { ClusterChoice } from '../../adapters/kube/connection.js';
import { renderReportPage } from '../render/report-page.js';
import { withRollouts } from '../session.js';
import { show } from '../terminal.js';

export async function run(pool: string, options: ClusterChoice & { run?: string; output: string }): Promise<void> {
  const report = await withRollouts(options, (rollouts) => rollouts.report(pool, options.run));
  show(report, options.output, (_, { nowMs }) => renderReportPage(report, nowMs));
}
