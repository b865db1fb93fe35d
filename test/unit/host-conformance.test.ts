import { afterAll, describe } from 'vitest';
import { MemoryFiles } from '../../sandbox/host/files.js';
import { SimulatedMachine } from '../../sandbox/host/machine.js';
import { runOn } from '../../sandbox/host/programs.js';
import { hostConformance } from '../conformance/host.js';

const digests = Object.fromEntries(
  ['old', 'new', 'next', 'large', 'missing'].map((name, index) => [name, `sha256:${`${index}`.repeat(64)}`]),
);
const images = Object.fromEntries(Object.entries(digests).map(([name, digest]) => [name, `r.example/os@${digest}`]));
const catalog = Object.fromEntries(
  Object.values(digests).map((digest) => [digest, { softRebootCapable: true, unpullable: digest === digests.missing }]),
);

describe.each([
  ['ostree', '1.16.9'],
  ['ostree', '1.16.10'],
  ['composefs', '1.16.9'],
  ['composefs', '1.16.10'],
] as const)('the model of %s with bootc %s', (backend, bootcVersion) => {
  const files = new MemoryFiles();
  const machine = new SimulatedMachine(
    { image: images.old, images: catalog, backend, bootcVersion, pullMs: 20 },
    files,
  );
  afterAll(() => machine.powerOff());

  hostConformance(backend, () => ({
    images,
    run(argv) {
      if (argv.includes('switch')) machine.settings.pullMs = argv.includes(images.large) ? Infinity : 20;
      return runOn(machine, argv);
    },
    readFile: async (path) => files.read(path),
    reboot: async () => (machine.shutDown(), machine.powerOn()),
    cutPower: async () => (machine.cutPower(), machine.powerOn()),
    beginPull: (start) => start(),
  }));
});
