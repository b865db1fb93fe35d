import { createHash } from 'node:crypto';

/** The same name always gives the same numbers, so changing a name changes what every seed does. */
export class SeededRandom {
  private draws = 0;

  constructor(private readonly name: string) {}

  /** Both ends included. */
  between(lowest: number, highest: number): number {
    const hash = createHash('sha256').update(`${this.name}/${this.draws++}`).digest();
    return lowest + (hash.readUInt32BE() % (highest - lowest + 1));
  }

  oneIn(count: number): boolean {
    return this.between(1, count) === 1;
  }

  pick<T>(choices: readonly T[]): T {
    const choice = choices[this.between(0, choices.length - 1)];
    if (choice === undefined) throw new Error('There is nothing to pick from.');
    return choice;
  }
}
