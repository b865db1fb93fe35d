import { expect, test } from 'vitest';
import { Records } from '../../../daemon/records.js';
import { readText, storedName } from '../../support/histories.js';
import { rig } from './rig.js';

const RECORDS_FILE = '/var/lib/bootc-rollout/daemon.json';

/** As the daemon of 0.1.0 left them when its host went down for a reboot. */
const text = readText(storedName('0.1.0', 'daemon.json'));
const bootcNode = JSON.parse(readText(storedName('0.1.0', 'bootc-node.json')));

/** Today's daemon starts on that host, which has come back on this image. */
async function comeBackOn(image: string) {
  const node = rig({ name: bootcNode.metadata.name, image });
  node.host.stopDaemon();
  node.files.write(RECORDS_FILE, text);
  node.api.store(bootcNode);
  await node.restartDaemon();
  return node;
}

test('the records of 0.1.0 open whole', async () => {
  const records = new Records({ readFile: async (path) => (path === RECORDS_FILE ? text : undefined) });

  await records.load();

  expect(records.found).toBe('intact');
  expect(records.current).toEqual(JSON.parse(text));
  expect(Object.keys(records.current)).toEqual(
    expect.arrayContaining(['spent', 'attempt', 'outcome', 'rebootId', 'pulled']),
  );
});

test('a reboot that 0.1.0 began counts as done', async () => {
  const node = await comeBackOn(bootcNode.spec.desiredImage);

  node.expectReport('Idle');
  expect(node.host.reboots).toBe(0);
  expect(JSON.parse(node.files.read(RECORDS_FILE))).not.toHaveProperty('attempt');
});

test('one that ended on the old image is reported, and not repeated', async () => {
  const node = await comeBackOn(bootcNode.status.booted.image);

  expect(JSON.stringify(node.status().conditions)).toContain('came back on the old image');
  expect(node.host.reboots).toBe(0);
});
