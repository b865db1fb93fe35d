export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function percentile(values: readonly number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.floor((values.length * percent) / 100)] ?? NaN;
}

export function median(values: readonly number[]): number {
  return percentile(values, 50);
}

export function printFigure(what: string, figure: number, most: number | undefined): void {
  if (Number.isNaN(figure)) return;
  const comparison = most === undefined ? '' : ` (target ${most}: ${figure <= most ? 'met' : 'MISSED'})`;
  console.log(`${what}: ${Number(figure.toFixed(3))}${comparison}`);
}
