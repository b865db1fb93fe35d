import { plain } from '../../model/text/plain.js';
import type { Finding } from '../../starter/doctor/index.js';
import { paint, wrap, type Tone, type View } from './layout.js';

const STATE_WIDTH = 9;
const TONES: Record<Finding['state'], Tone> = { ok: 'good', warning: 'warning', failed: 'bad', skipped: 'faint' };

export function renderFindings(findings: readonly Finding[], view: View): string {
  const indent = STATE_WIDTH + Math.max(...findings.map(({ check }) => check.length)) + 2;
  const lines = findings.flatMap(({ check, state, message, fix }) => {
    const [first = '', ...rest] = wrap(message, indent, view);
    const label = paint(state.padEnd(STATE_WIDTH), TONES[state], view) + check.padEnd(indent - STATE_WIDTH);
    // A fix may end in a command, which has to stay on one line.
    return [label + first.trimStart(), ...rest, ...(fix ? [' '.repeat(indent) + plain(`Fix: ${fix}`)] : [])];
  });
  return lines.join('\n');
}
