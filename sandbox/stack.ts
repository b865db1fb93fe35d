/** What has been started, so that it can be stopped in reverse order. */
export class Stack {
  private readonly parts: { stop(): unknown }[] = [];

  /** If `build` fails, what it had started by then is stopped. */
  static async build<T>(build: (stack: Stack) => Promise<T>): Promise<T> {
    const stack = new Stack();
    return build(stack).catch(async (error: unknown) => {
      await stack.stop();
      throw error;
    });
  }

  add<Part extends { stop(): unknown }>(part: Part): Part {
    this.parts.push(part);
    return part;
  }

  async stop(): Promise<void> {
    for (const part of this.parts.splice(0).reverse()) await part.stop();
  }
}
