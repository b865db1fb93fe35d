import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { inPackage } from '../../sandbox/package.js';

export interface RecordedRun {
  workflowId: string;
  /** In Temporal's JSON form. */
  history: { events };
}

/** A recording is `VERSION/SCENARIO.json`: every run of one rollout, the nodes' included. */
export const recordingPath = (name: string) => join(inPackage('test/histories'), name);

export const listRecordings = () =>
  readdirSync(recordingPath(''), { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.json'));

export const readRecording = (name: string): RecordedRun[] => JSON.parse(readFileSync(recordingPath(name), 'utf8'));

/** One event a line. */
export function writeRecording(name: string, runs: RecordedRun[]) {
  mkdirSync(dirname(recordingPath(name)), { recursive: true });
  writeFileSync(recordingPath(name), `${JSON.stringify(runs).replaceAll('{"eventId":', '\n$&')}\n`);
}
