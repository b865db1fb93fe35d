import type { NodeStatus, RolloutStatus, Wait } from '../../model/status.js';
import { clock } from './layout.js';
import { plain } from './plain.js';
import { isOrdinary, remediesFor, type Names } from './remedies.js';
import { describeBatch, describeImage, describeProgress, namesFor } from './status.js';

/** For logs and pipelines: one line for each fact that is new since the status before. */
export function renderChanges(before: RolloutStatus | undefined, now: RolloutStatus, nowMs: number): string[] {
  const known = new Set(before && factsOf(before).map(({ key }) => key));
  return factsOf(now)
    .filter(({ key }) => !known.has(key))
    .map(({ text }) => `${clock(nowMs)} ${plain(text)}`);
}

/** Two facts with the same key are the same news, even if their words differ. */
interface Fact {
  key: string;
  text: string;
}

function factsOf(status: RolloutStatus): Fact[] {
  const { pool, summary } = status;
  const fact = (text: string, key = text): Fact => ({ key, text: `${pool} ${text}` });
  const batch = describeBatch(status);
  return [
    fact(`image ${describeImage(status.image)}`),
    ...(batch ? [fact(`batch ${batch}`)] : []),
    ...status.notices.map(({ at, level, message }) => fact(`${level}: ${message}`, `${at} ${message}`)),
    ...status.nodes.map((node) => nodeFact(pool, node)),
    ...(status.counts.total > 0 ? [fact(describeProgress(status.counts))] : []),
    fact(`is ${status.phase}`),
    ...status.waits.map((wait) => fact(`waits on ${describeWait(wait, namesFor(wait, status))}`, keyOf(wait))),
    ...(summary ? [fact(`ended: ${summary.message}`)] : []),
  ];
}

function nodeFact(pool: string, { name, phase, wait }: NodeStatus): Fact {
  if (!wait) return { key: `${name} ${phase}`, text: `${name} ${phase}` };
  const why = isOrdinary(wait.reason) ? wait.message : describeWait(wait, { POOL: pool, NODE: name });
  return { key: `${name} ${phase} ${keyOf(wait)}`, text: `${name} ${phase}: ${why}` };
}

/** An ordinary wait's message counts bytes or pods, which is no news. */
function keyOf({ reason, message }: Wait): string {
  return isOrdinary(reason) ? reason : `${reason} ${message}`;
}

function describeWait({ reason, message }: Wait, names: Names): string {
  const [command] = remediesFor(reason, names);
  return `${reason}: ${message}${command ? ` [${command}]` : ''}`;
}
