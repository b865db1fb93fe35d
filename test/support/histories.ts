import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { inPackage } from '../../sandbox/package.js';

export interface RecordedRun {
  workflowId: string;
  /** In Temporal's JSON form. */
  history: { events };
  /** By query name, what the recording worker answered with the history as it is here. */
  answers?: Record<string, object>;
}

/** A recording is `VERSION/SCENARIO.json`: every run of one rollout, the nodes' included. */
export const recordingPath = (name: string) => join(inPackage('test/histories'), name);

export const listRecordings = () =>
  readdirSync(recordingPath(''), { recursive: true, encoding: 'utf8' }).filter((name) =>
    /^[^/]+\/[^/]+\.json$/.test(name),
  );

export const readRecording = (name: string): RecordedRun[] => JSON.parse(readText(name));

/** One event a line. */
export const writeRecording = (name: string, runs: RecordedRun[]) =>
  writeText(name, `${JSON.stringify(runs).replaceAll('{"eventId":', '\n$&')}\n`);

/** `VERSION/stored/` holds what that version wrote outside Temporal. */
export const storedName = (version: string, file: string) => `${version}/stored/${file}`;

export const readText = (name: string) => readFileSync(recordingPath(name), 'utf8');

export function writeText(name: string, text: string) {
  mkdirSync(dirname(recordingPath(name)), { recursive: true });
  writeFileSync(recordingPath(name), text);
}
