import { sum } from './figures.js';

/** Adds up the matching series of a Prometheus endpoint. */
export async function totalOf(url: string, series: RegExp): Promise<number> {
  const lines = (await (await fetch(url)).text()).split('\n');
  return sum(lines.filter((line) => series.test(line)).map((line) => Number(line.split(' ').at(-1))));
}
