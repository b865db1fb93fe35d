/** A suggested command that is pasted must act on the cluster that this one was given. */
import type { ClusterChoice } from '../adapters/kube/connection.js';
import { shellWord } from '../model/text/plain.js';

const KUBECTL_VERBS = ['annotate', 'apply', 'cordon', 'delete', 'describe', 'edit', 'get', 'logs', 'uncordon'];

let rewrite = (text: string): string => text;

/** `commands` are the names of ours. */
export function rememberClusterFlags({ kubeconfig, context }: ClusterChoice, commands: readonly string[]): void {
  const flags = Object.entries({ kubeconfig, context }).map(([name, value]) =>
    value ? ` --${name} ${shellWord(value)}` : '',
  );
  // A line may have been wrapped between the program and its command.
  const before = (program: string, words: readonly string[]): string => `${program}(?=\\s+(?:${words.join('|')})\\b)`;
  const programs = new RegExp(
    `(?<![/=-])(?:${before('bootc-rollout', commands)}|${before('kubectl', KUBECTL_VERBS)})`,
    'g',
  );
  rewrite = (text) => text.replace(programs, (program) => program + flags.join(''));
}

/** For all text that people read. JSON is left as it is. */
export function withClusterFlags(text: string): string {
  return rewrite(text);
}
