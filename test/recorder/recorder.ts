import { existsSync } from 'node:fs';
import { beforeAll, expect, test, type TestContext } from 'vitest';
import { registerSearchAttributes } from '../../starter/search-attributes.js';
import { releasedBuild, THIS_BUILD } from '../support/build.js';
import { recordingPath, writeRecording } from '../support/histories.js';
import { useTestbed } from '../support/testbed.js';
import { captureRuns } from './capture.js';

const isRelease = Boolean(process.env.BOOTC_ROLLOUT_RECORD_RELEASE);

/** The build whose worker, daemon and SDK make the recordings. */
export const build = isRelease ? await releasedBuild() : THIS_BUILD;

/** What a release recorded is never replaced. */
export const isKept = (name: string) =>
  existsSync(recordingPath(name)) && (isRelease || !process.env.OVERWRITE_HISTORIES);

export const recordingName = (scenario: string) => `${build.version}/${scenario}.json`;

/** Runs `write` unless all the files that it would write are kept. */
export function recordFiles(names: string[], write: (context: TestContext) => Promise<void>) {
  test.concurrent(names.join(', '), (context) => {
    context.skip(names.every(isKept), 'Kept. If this version is not released, replace it with: -- --update');
    return write(context);
  });
}

/** Writes one rollout's runs, unless that recording is kept. */
export async function save(scenario: string, { client }, { pool, rolloutId }, options?: { open: boolean }) {
  const name = recordingName(scenario);
  if (!isKept(name)) writeRecording(name, await captureRuns(client, `pool/${pool}`, rolloutId, options));
}

/** A testbed for the file, and the ways to record on it. */
export function useRecorder() {
  const testbed = useTestbed({ build });
  beforeAll(() => registerSearchAttributes(testbed.client));

  /** `play` starts a rollout, steers it towards its end and returns its fixture. */
  function record(scenario: string, endsAs: string, play) {
    recordFiles([recordingName(scenario)], async (context) => {
      const fixture = await play(context);
      const status = await fixture.status();
      expect(await fixture.finish()).toMatchObject({ phase: endsAs });
      await save(scenario, testbed, status);
    });
  }

  /** Records a rollout twice: as `SCENARIO-open` where `play` leaves it waiting, and at the end that `goOn` leads to. */
  function recordOpenAndClosed(scenario: string, endsAs: string, play) {
    recordFiles([`${scenario}-open`, scenario].map(recordingName), async (context) => {
      const { fixture, goOn } = await play(context);
      const status = await fixture.status();
      expect(status.summary).toBeUndefined();
      await save(`${scenario}-open`, testbed, status, { open: true });
      await goOn();
      expect(await fixture.finish()).toMatchObject({ phase: endsAs });
      await save(scenario, testbed, status);
    });
  }

  async function startBlocked(options?: object) {
    const fixture = await testbed.fixture({ nodes: 1 });
    const unblock = await fixture.blockDrainOf(fixture.names[0]);
    await fixture.start(options);
    await fixture.untilNodeWait('DisruptionBudget');
    return { fixture, unblock };
  }

  return { testbed, record, recordOpenAndClosed, startBlocked };
}
