/** A simulated host's disk: in memory for the sandbox, and a temporary folder under a real daemon process. */
export interface HostFiles {
  read(path: string): string | undefined;
  write(path: string, content: string): void;
  /** Removes a file, or a folder with all that is in it. */
  remove(path: string): void;
  /** Changes a folder's modification time, which is how bootc announces a change. */
  touch(path: string): void;
  isPipe(path: string): boolean;
  writeToPipe(path: string, line: string): void;
}

export class MemoryFiles implements HostFiles {
  readonly pipes = new Map<string, (line: string) => void>();
  onTouch?: () => void;
  private readonly contents = new Map<string, string>();

  read(path: string): string | undefined {
    return this.contents.get(path);
  }

  write(path: string, content: string): void {
    this.contents.set(path, content);
  }

  remove(path: string): void {
    for (const file of this.contents.keys()) {
      if (file === path || file.startsWith(`${path}/`)) this.contents.delete(file);
    }
  }

  touch(): void {
    this.onTouch?.();
  }

  isPipe(path: string): boolean {
    return this.pipes.has(path);
  }

  writeToPipe(path: string, line: string): void {
    this.pipes.get(path)?.(line);
  }
}
