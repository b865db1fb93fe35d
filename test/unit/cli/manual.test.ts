import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { EXIT } from '../../../cli/exit-codes.js';
import { buildProgram } from '../../../cli/program.js';
import { fleetSpecSchema } from '../../../model/api/schema/fleet.js';
import { jsonSchemaOf } from '../../../model/api/schema/json-schema.js';
import { FLEET_REASONS, fleetRemedies } from '../../../model/fleet/reasons.js';
import { nodeRemedies } from '../../../model/status/remedies.js';
import { NODE_REASONS, POOL_REASONS } from '../../../model/status/status.js';

const REASONS = [...POOL_REASONS, ...NODE_REASONS];

/** The first cell of each table row. */
function rowsOf(page: string, pattern: RegExp): string[] {
  const text = readFileSync(new URL(`../../../docs/${page}`, import.meta.url), 'utf8');
  return [...text.matchAll(new RegExp(`^\\| ${pattern.source}`, 'gm'))].map((match) => match[1] as string);
}

/** Throws if the executable would refuse these arguments. It runs nothing. */
function parse(line: string) {
  const program = buildProgram();
  for (const command of program.commands) command.action(() => undefined);
  const words = line.replace(/ >.*/, '').match(/"[^"]*"|\S+/g) ?? [];
  program.parse(words.slice(1), { from: 'user' });
}

test('the runbook has one row for every reason to wait, and no other', () => {
  expect(rowsOf('runbook.md', /`(\w+)`/).sort()).toEqual([...REASONS].sort());
});

test('the manual has every command and exit code', () => {
  const commands = buildProgram().commands.map((command) => command.name());
  expect(rowsOf('cli.md', /`([a-z-]+)[ `]/).sort()).toEqual(commands.sort());
  expect(rowsOf('cli.md', /(\d+) /).map(Number)).toEqual(Object.values(EXIT));
});

test('every command that a wait suggests is one that the executable takes', () => {
  const suggested = REASONS.flatMap((reason) => nodeRemedies({ reason }, 'workers', { name: 'node-1' }));
  const ours = new Set(suggested.filter((line) => line.startsWith('bootc-rollout ')));
  expect(ours.size).toBeGreaterThan(5);
  for (const line of ours) expect(() => parse(line), line).not.toThrow();
});

test('the help of every command has examples that the executable takes', () => {
  for (const command of buildProgram().commands) {
    let help = '';
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    const examples = help.match(new RegExp(`(?<=^  )bootc-rollout ${command.name()}.*`, 'gm')) ?? [];
    expect(examples, command.name()).not.toEqual([]);
    for (const line of examples) expect(() => parse(line), line).not.toThrow();
  }
});

test('the page on fleets has one row for every reason to wait, and for every field with its default', () => {
  expect(rowsOf('fleets.md', /`([A-Z]\w+)`/).sort()).toEqual([...FLEET_REASONS].sort());
  const fieldsOf = ({ properties, required = [] }, prefix = '') =>
    Object.entries(properties).flatMap(([name, field]) => {
      if (['image', 'clusters', 'stages'].includes(name))
        return fieldsOf(field.items ?? field, `${name}${field.items ? '[]' : ''}.`);
      const byDefault =
        field.default === undefined ? 'none' : `\`${JSON.stringify(field.default).replaceAll('"', '')}\``;
      return `${prefix}${name}\` | ${required.includes(name) ? 'required' : byDefault}`;
    });
  const rows = rowsOf('fleets.md', /`([a-z][\w.[\]]*` +\| \S+) /).map((row) => row.replace(/ +/, ' '));
  expect(rows).toEqual(fieldsOf(jsonSchemaOf(fleetSpecSchema())));
});

test("every command that a fleet's wait suggests is one that the executable takes", () => {
  const status = { fleet: 'os', image: { ref: '', digest: 'sha256:1' } };
  const suggested = FLEET_REASONS.flatMap((reason) => fleetRemedies({ reason, clusters: ['lab'] }, status));
  const ours = new Set(suggested.filter((line) => line.startsWith('bootc-rollout ')));
  expect(ours.size).toBeGreaterThan(4);
  for (const line of ours) expect(() => parse(line), line).not.toThrow();
});
