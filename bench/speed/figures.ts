export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function percentile(values: readonly number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor((values.length * percent) / 100)] ?? NaN;
}

export function median(values: readonly number[]): number {
  return percentile(values, 50);
}

export function round(value: number, digits = 0): number {
  return Number(value.toFixed(digits));
}

/** A profile as rows of a table. */
export function rowsOf(
  profile: Record<string, number>,
  prefix: string,
  figureOf: (value: number) => number = round,
): Record<string, number> {
  return Object.fromEntries(Object.entries(profile).map(([name, value]) => [prefix + name, figureOf(value)]));
}

export function printFigure(what: string, figure: number, most: number | undefined): void {
  if (Number.isNaN(figure)) return;
  const comparison = most === undefined ? '' : ` (target ${most}: ${figure <= most ? 'met' : 'MISSED'})`;
  console.log(`${what}: ${round(figure, 3)}${comparison}`);
}
