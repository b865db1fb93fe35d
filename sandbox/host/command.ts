import { parseArgs, type ParseArgsConfig } from 'node:util';
import { messageOf } from '../../model/text/text.js';
import type { SimulatedMachine } from './machine.js';

/** How a simulated program was started. */
export interface Invocation {
  machine: SimulatedMachine;
  args: string[];
  /** Aborted when the process is killed. */
  signal?: AbortSignal;
  /** The file that is open as descriptor 3. */
  descriptor3?: string;
}

/** Returns what it prints, and throws to fail. */
export type HostProgram = (invocation: Invocation) => string | Promise<string>;

/** A failure that is not the usual `error: …` with exit status 1. A null code is death by signal. */
export class Exit extends Error {
  constructor(
    readonly code: number | null,
    readonly stderr = '',
    readonly stdout = '',
  ) {
    super(stderr);
  }
}

export interface ParsedArgs {
  flags: Record<string, string | boolean | (string | boolean)[] | undefined>;
  words: string[];
}

/** Refuses unknown options with exit status 2, as the real parsers do. A name that ends in `=` takes a value. */
export function parse(args: string[], known: (string | false)[]): ParsedArgs {
  const options: NonNullable<ParseArgsConfig['options']> = {};
  for (const name of known.filter((name) => name !== false)) {
    const [, short, long = '', takesValue] = /^(?:(\w),)?([\w-]+)(=)?$/.exec(name) ?? [];
    options[long] = { type: takesValue ? 'string' : 'boolean', ...(short && { short }) };
  }
  try {
    const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
    return { flags: values, words: positionals };
  } catch (error) {
    throw new Exit(2, `error: ${messageOf(error)}\n`);
  }
}
