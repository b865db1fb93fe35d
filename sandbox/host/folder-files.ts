import fs from 'node:fs';
import { dirname, join } from 'node:path';
import type { HostFiles } from './files.js';

/** A simulated host's disk as a real folder, to be a daemon's `--host-root`. */
export class FolderFiles implements HostFiles {
  constructor(readonly root: string) {
    for (const folder of ['/run', '/ostree/bootc']) fs.mkdirSync(this.at(folder), { recursive: true });
  }

  /** Where a path of the host's really is. Never outside the folder. */
  at(path: string): string {
    return join(this.root, join('/', path));
  }

  read(path: string): string | undefined {
    return fs.existsSync(this.at(path)) ? fs.readFileSync(this.at(path), 'utf8') : undefined;
  }

  write(path: string, content: string): void {
    fs.mkdirSync(dirname(this.at(path)), { recursive: true });
    fs.writeFileSync(this.at(path), content);
  }

  remove(path: string): void {
    fs.rmSync(this.at(path), { recursive: true, force: true });
    fs.mkdirSync(this.at('/run'), { recursive: true });
  }

  touch(path: string): void {
    fs.utimesSync(this.at(path), new Date(), new Date());
  }

  isPipe(path: string): boolean {
    return fs.statSync(this.at(path), { throwIfNoEntry: false })?.isFIFO() ?? false;
  }

  writeToPipe(path: string, line: string): void {
    // Read and write, as systemd opens it, which also never waits for a reader.
    if (this.isPipe(path)) fs.writeFileSync(this.at(path), `${line}\n`, { flag: 'r+' });
  }
}
