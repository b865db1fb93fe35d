/** Runs its action once, when every test has arrived. */
export class Barrier {
  private readonly arrived = new Set<unknown>();
  private open: () => void;
  private readonly done: Promise<void>;

  constructor(action: () => Promise<void>) {
    this.done = new Promise<void>((resolve) => (this.open = resolve)).then(action);
  }

  /** Resolves once the action is done. A test may arrive more than once. */
  arrive(test: unknown, testCount: number): Promise<void> {
    if (this.arrived.add(test).size === testCount) this.open();
    return this.done;
  }
}
