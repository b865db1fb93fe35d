export interface Reading {
  name: string;
  value: number;
  within: boolean;
}

/** A run of readings of one query, as small after a week as after a minute. `value` and `within` are the last one's. */
export interface ReadingTally extends Reading {
  count: number;
  lowest: number;
  highest: number;
}

export function addReading(tallies: ReadingTally[], reading: Reading): void {
  const { name, value } = reading;
  const tally = tallies.find((each) => each.name === name);
  if (!tally) return void tallies.push({ ...reading, count: 1, lowest: value, highest: value });
  const [lowest, highest] = [Math.min(tally.lowest, value), Math.max(tally.highest, value)];
  Object.assign(tally, reading, { count: tally.count + 1, lowest, highest });
}
