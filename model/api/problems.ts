import { distance } from 'fastest-levenshtein';
import type { z } from 'zod';
import { clip, plural } from '../text/text.js';

/** Something wrong with one field of the input. */
export interface Problem {
  path: (string | number)[];
  message: string;
}

const MAX_PROBLEMS_SHOWN = 10;
const MAX_KEY_SHOWN = 80;

export function describeProblems(problems: readonly Problem[]): string {
  return linesOf(problems.map(describeProblem));
}

export function describeProblem({ path, message }: Problem): string {
  return path.length === 0 ? message : `${describePath(path)}: ${message}`;
}

/** One problem a line, and short however many there are. */
export function linesOf(lines: readonly string[]): string {
  const hidden = lines.length - MAX_PROBLEMS_SHOWN;
  const rest = hidden > 0 ? [`and ${plural(hidden, 'more problem')}`] : [];
  return [...lines.slice(0, MAX_PROBLEMS_SHOWN), ...rest].join('\n');
}

/** `spec.rollout.hooks[0].url`. An odd key is quoted, so that it cannot pass for anything else. */
function describePath(path: Problem['path']): string {
  const steps = path.map((step) => {
    if (typeof step === 'number') return `[${step}]`;
    const key = clip(step, MAX_KEY_SHOWN);
    return /^[\w-]+$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
  });
  return steps.join('').replace(/^\./, '');
}

function likelyName(name: string, known: readonly string[]): string | undefined {
  const typed = clip(name, MAX_KEY_SHOWN).toLowerCase();
  const [best] = known
    .map((candidate) => ({ candidate, edits: distance(typed, candidate.toLowerCase()) }))
    .filter(({ candidate, edits }) => edits <= Math.max(2, typed.length / 3) || isPartOf(typed, candidate))
    .sort((a, b) => a.edits - b.edits);
  return best?.candidate;
}

function isPartOf(typed: string, candidate: string): boolean {
  return typed.length >= 4 && candidate.toLowerCase().includes(typed);
}

/** zod reports all of an object's unknown keys as one issue, so its message has a line for each. */
export function explainUnknownKeys(keys: readonly string[], known: readonly string[]): string {
  const lines = keys.map((key) => {
    const likely = likelyName(key, known);
    return likely ? `unknown field; did you mean ${likely}?` : `unknown field; the fields here are ${known.join(', ')}`;
  });
  return lines.join('\n');
}

export function problemsOf(issue: z.core.$ZodIssue): Problem[] {
  const path = issue.path.map((step) => (typeof step === 'number' ? step : String(step)));
  if (issue.code === 'invalid_key') return issue.issues.map(({ message }) => ({ path, message: `the key ${message}` }));
  if (issue.code !== 'unrecognized_keys') return [{ path, message: issue.message }];
  const lines = issue.message.split('\n');
  return issue.keys.map((key, index) => ({ path: [...path, key], message: lines[index] ?? issue.message }));
}

const TYPE_NAMES: Record<string, string> = {
  string: 'text',
  int: 'a whole number',
  number: 'a number',
  boolean: 'true or false',
  array: 'a list',
  object: 'a mapping',
  record: 'a mapping',
};

/** Plain words for zod's issues. They never quote the value, which may be a secret in the wrong place. */
export function explainIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return 'is required';
  switch (issue.code) {
    case 'invalid_type': {
      const needsQuotes = issue.expected === 'string' && typeof issue.input !== 'object';
      return `must be ${TYPE_NAMES[issue.expected] ?? issue.expected}${needsQuotes ? '; put it in quotes' : ''}`;
    }
    case 'invalid_value':
      return `must be ${issue.values.length > 1 ? 'one of ' : ''}${issue.values.join(', ')}`;
    case 'too_small':
      return issue.origin in UNITS ? 'must not be empty' : `must be at least ${issue.minimum}`;
    case 'too_big': {
      const unit = UNITS[issue.origin];
      return unit ? `must have at most ${issue.maximum} ${unit}` : `must be at most ${issue.maximum}`;
    }
    default:
      return undefined;
  }
}

const UNITS: Record<string, string> = { string: 'characters', array: 'items' };
