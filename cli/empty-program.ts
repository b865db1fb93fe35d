import { createRequire } from 'node:module';
import { Command } from 'commander';

/** `run` takes the command's arguments, then its options, and may return an exit code. */
export type Loader = () => Promise<{ run: (...args: never[]) => unknown }>;
export type Define = (usage: string, description: string, load: Loader, ...examples: string[]) => Command;

/** The global options, and the way to add a command that is loaded only when it is chosen. */
export function emptyProgram(): { program: Command; define: Define } {
  const { version } = createRequire(import.meta.url)('bootc-rollout/package.json') as { version: string };
  const program = new Command('bootc-rollout')
    .description('Durable OS updates for Kubernetes nodes that boot from bootc images.')
    .version(version)
    .option('--kubeconfig <file>', 'the kubeconfig to use, as in kubectl')
    .option('--context <name>', 'the kubeconfig context to use')
    .configureHelp({ showGlobalOptions: true })
    .exitOverride();

  const define: Define = (usage, description, load, ...examples) => {
    const command = program.command(usage).description(description);
    const lines = examples.map((example) => `  bootc-rollout ${example}`);
    return command.addHelpText('after', ['\nExamples:', ...lines].join('\n')).action(async () => {
      const { run } = await load();
      const exitCode = await run(...([...(command.processedArgs as unknown[]), command.optsWithGlobals()] as never[]));
      if (typeof exitCode === 'number') process.exitCode = exitCode;
    });
  };
  return { program, define };
}
