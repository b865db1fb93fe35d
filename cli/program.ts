import { Option, type Command } from 'commander';
import { fleetWorkflowId } from '../model/api/names.js';
import { INCIDENT_NAMES } from '../sandbox/incident-names.js';
import { outputOption, wholeNumber } from './arguments.js';
import { rememberClusterFlags } from './cluster-flags.js';
import { defineDaemon, emptyProgram, type Define, type Loader, type Run } from './empty-program.js';

const FILE = 'a BootcNodePool or BootcFleet manifest, as YAML or JSON; - reads standard input';
const POOL = 'which pool, if the file has several';
const FLEET = 'which fleet, if the file has several, or also has pools';
const WAIT = 'follow the rollout until it ends or halts';

const ENVIRONMENT = `
Temporal is found through TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and its other
standard settings. To name a fleet in place of a pool, write fleet/NAME.

Examples:
  bootc-rollout demo
  bootc-rollout plan workers.yaml
  bootc-rollout start workers.yaml --wait
  bootc-rollout status workers --watch`;

const FLEET_PREFIX = fleetWorkflowId('');

/** Picks commands by name from a module that holds several. Given `fleet/NAME` for a pool, they come from `forFleets`. */
export function commandsIn<Name extends string>(
  load: () => Promise<Record<Name, Run>>,
  forFleets?: () => Promise<Partial<Record<NoInfer<Name>, Run>>>,
): (name: Name) => Loader {
  const run = async (name: Name, ...args: never[]): Promise<unknown> => {
    const [first, ...rest]: unknown[] = args;
    const fleet = typeof first === 'string' && first.startsWith(FLEET_PREFIX) && first.slice(FLEET_PREFIX.length);
    const forFleet = fleet !== false && (await forFleets?.())?.[name];
    return forFleet ? forFleet(...([fleet, ...rest] as never[])) : (await load())[name](...args);
  };
  return (name) => () => Promise.resolve({ run: (...args) => run(name, ...args) });
}

const forFleets = async () => (await import('./fleet/commands.js')).FLEET_COMMANDS;
const change = commandsIn(() => import('./commands/changes.js'), forFleets);
const view = commandsIn(() => import('./commands/views.js'), forFleets);
const request = commandsIn(() => import('./commands/requests.js'), forFleets);
const installation = commandsIn(() => import('./commands/installation.js'));

export function buildProgram(): Command {
  const { program, define } = emptyProgram();
  program.addHelpText('after', ENVIRONMENT);
  program.hook('preAction', () => {
    const names = program.commands.map((command) => command.name());
    rememberClusterFlags(program.opts(), names);
  });

  program.commandsGroup('Roll out:');
  defineChanges(define);
  program.commandsGroup('Look:');
  defineViews(define);
  program.commandsGroup('Steer a rollout:');
  defineTemporalRequests(define);
  program.commandsGroup('Run and maintain:');
  defineServices(define);
  return program;
}

function withReason(define: Define): Define {
  return (...definition) => define(...definition).option('--reason <text>', 'why, for the record');
}

function withAuthor(define: Define): Define {
  return (...definition) => define(...definition).option('--by <name>', 'who asks; the default is your user name');
}

function defineChanges(define: Define): void {
  const fleetOption = (): Option => new Option('--fleet <name>', FLEET).conflicts('pool');
  const attributed = withAuthor(withReason(define));
  define('validate', 'check a pool file', () => import('./commands/validate.js'), 'validate workers.yaml').argument(
    '<file>',
    FILE,
  );
  define('plan', 'preview a rollout, changing nothing', () => import('./commands/plan.js'), 'plan workers.yaml')
    .argument('<file>', FILE)
    .option('--pool <name>', POOL)
    .addOption(fleetOption())
    .addOption(outputOption())
    .option('--node-seconds <n>', 'how long one node takes, for the estimate (default: 300)', wholeNumber(1));
  attributed('start', 'start a rollout', change('start'), 'start workers.yaml --wait')
    .argument('<file>', FILE)
    .option('--pool <name>', POOL)
    .addOption(fleetOption())
    .option('--wait', WAIT);
  attributed('update', 'give the running rollout a new spec', change('update'), 'update workers.yaml')
    .argument('<file>', FILE)
    .option('--pool <name>', POOL)
    .addOption(fleetOption());
  attributed(
    'set-image <pool> <ref>',
    'roll a pool to another image',
    change('setImage'),
    'set-image workers quay.io/acme/os:42 --wait',
  ).option('--wait', WAIT);
  attributed(
    'reboot <pool>',
    'reboot a pool with no change of image',
    change('reboot'),
    'reboot workers --only-requested',
  )
    .option('--only-requested', 'only the nodes that ask for a reboot')
    .option('--wait', WAIT);
}

export function defineStatus(define: Define, load: Loader): void {
  define(
    'status [pool]',
    'show a rollout, or every pool',
    load,
    'status',
    'status workers --watch',
    'status workers --node node-7',
    'status fleet/os --cluster lab',
  )
    .option('-w, --watch', 'follow the rollout to its end')
    .addOption(new Option('--node <name>', "show one node's progress").conflicts('watch'))
    .addOption(new Option('--cluster <name>', 'show one cluster of a fleet').conflicts(['watch', 'node']))
    .addOption(outputOption());
}

function defineViews(define: Define): void {
  defineStatus(define, view('status'));
  define('list', "list each pool's latest rollout", view('list'), 'list -o json').addOption(outputOption());
  define('nodes', 'list what each node runs', () => import('./commands/nodes.js'), 'nodes', 'nodes --fleet os')
    .option('--fleet <name>', 'in every cluster of this fleet')
    .addOption(outputOption());
  define('history <pool>', "list a pool's rollouts", view('history'), 'history workers').addOption(outputOption());
  define(
    'report <pool>',
    'print the record of one rollout',
    view('report'),
    'report workers > workers.json',
    'report workers -o html > workers.html',
  )
    .option('--run <id>', 'a run ID from history; the default is the latest rollout')
    .addOption(outputOption(['json', 'html']));
}

/** Whoever can reach Temporal may also name the author, and the image or the spec of a rollback. */
function defineTemporalRequests(define: Define): void {
  defineRequests(withAuthor(define), request)
    .rollback.option('--to <digest>', 'the image to go back to; the default is the one that ran before')
    .option('--digest <digest>', 'for a fleet: roll back only if this is the image to reject')
    .option('--file <file>', "the pool's manifest, for when Temporal has forgotten it")
    .addHelpText('after', '  bootc-rollout rollback workers --file workers.yaml');
}

type RequestCommand = keyof typeof import('./commands/requests.js');

/** The kubectl plugin has these too. */
export function defineRequests(define: Define, request: (name: RequestCommand) => Loader): { rollback: Command } {
  const steer = withReason(define);

  steer('pause <pool>', 'permit no more reboots', request('pause'), 'pause workers --reason "incident 4711"');
  steer('resume <pool>', 'lift a pause, or a halt', request('resume'), 'resume workers');
  steer(
    'retry <pool> [node]',
    "try a node or a fleet's cluster again, or a resource's stopped rollout",
    request('retry'),
    'retry workers node-7',
    'retry workers',
  );
  steer(
    'skip <pool> <node>',
    "leave a node or a fleet's cluster out, and free its slot",
    request('skip'),
    'skip workers node-7',
  );
  steer('approve <pool>', 'release the batch or image that waits', request('approve'), 'approve workers')
    .option('--batch <index>', 'approve up to this batch, counted from 0', wholeNumber(0))
    .option('--digest <digest>', 'approve only if this is the image');
  steer('clear-gate <pool> <gate>', 'clear a named gate', request('clearGate'), 'clear-gate workers security-signoff');
  steer(
    'expedite <pool>',
    'lift windows, freezes and soaks for a while',
    request('expedite'),
    'expedite workers --until 4h --reason "urgent kernel fix"',
  ).requiredOption('--until <time>', 'an RFC 3339 time, a duration such as 90m, or now to end it');
  const rollback = steer(
    'rollback <pool>',
    'take every node off the last image',
    request('rollback'),
    'rollback workers --wait',
  ).option('--wait', WAIT);
  steer(
    'abort <pool>',
    'end the rollout, leaving updated nodes as they are',
    request('abort'),
    'abort workers --wait',
  ).option('--wait', 'wait until the nodes are restored');
  return { rollback };
}

function defineServices(define: Define): void {
  const serve: Define = (...definition) =>
    define(...definition)
      .option('--health-port <port>', 'serve health checks and metrics on this port', wholeNumber(0, 65_535))
      .option('--health-host <host>', 'the address to serve them on');

  serve(
    'worker',
    'run the workflows and activities',
    () => import('./commands/worker.js'),
    'worker --health-port 8080',
  );
  serve(
    'controller',
    'start rollouts from BootcNodePool resources',
    () => import('./commands/controller.js'),
    'controller --health-port 8080',
  );
  defineDaemon(define);
  define('setup', 'register the search attributes in Temporal', installation('setup'), 'setup');
  define('doctor', 'check the cluster, Temporal and the worker', installation('doctor'), 'doctor').addOption(
    outputOption(),
  );
  define(
    'release [pool]',
    'undo our cordons when Temporal is lost',
    () => import('./commands/release.js'),
    'release workers --dry-run',
  )
    .option('--node <name>', 'release only this node')
    .option('--dry-run', 'only say what would be undone', false);
  define(
    'retire <pool>',
    'end a file pool, and free its nodes',
    () => import('./commands/retire.js'),
    'retire workers',
  );
  define(
    'sandbox',
    'run a local cluster with simulated nodes',
    () => import('./commands/sandbox.js'),
    'sandbox --nodes 30',
    'sandbox --incident dead-node',
  )
    .option('--nodes <n>', 'how many nodes to simulate', wholeNumber(3, 500), 12)
    .addOption(
      new Option('--incident <name>', 'make the rollout go wrong, to practise the runbook').choices(INCIDENT_NAMES),
    );
  define(
    'demo',
    'watch a rollout in the sandbox survive a killed worker',
    () => import('./commands/demo.js'),
    'demo',
    'demo --fleet',
  ).option('--fleet', 'promote an image across three clusters, of which one goes offline');
}
