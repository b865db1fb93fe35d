import { createServer, type Socket } from 'node:net';
import { createInterface } from 'node:readline';
import type { CommandResult } from '../../../daemon/host.js';
import { eventually } from '../../support/wait.js';
import { STEP_MS } from './settings.js';

const decode = (text = '') => Buffer.from(text, 'base64').toString();

/** Our end of a guest's serial port. The other is `node-layer/usr/libexec/test-agent`. */
export class Agent {
  /** It starts once in each boot, soft or full. */
  starts = 0;
  private port?: Socket;
  private requests = 0;
  private readonly waiting = new Map<string, (result: CommandResult) => void>();
  private readonly server = createServer((port) => this.serve(port));

  constructor(readonly socket: string) {
    this.server.listen(socket);
  }

  /** Waits for the guest to be up. A command that a shutdown cuts off has the code null. */
  async run(script: string): Promise<CommandResult> {
    const port = await eventually(() => this.port, { timeoutMs: STEP_MS, what: `the guest at ${this.socket} to boot` });
    const id = `${++this.requests}`;
    port.write(`${id} ${Buffer.from(script).toString('base64')}\n`);
    return new Promise((resolve) => this.waiting.set(id, resolve));
  }

  close() {
    this.server.close();
  }

  private serve(port: Socket) {
    port.on('close', () => this.restart(undefined));
    createInterface({ input: port })
      .on('error', () => port.destroy())
      .on('line', (line) => {
        if (line.endsWith('ready')) {
          this.starts++;
          return this.restart(port);
        }
        const [id, code, stdout, stderr] = line.split(' ');
        this.waiting.get(id)?.({ code: Number(code), stdout: decode(stdout), stderr: decode(stderr) });
        this.waiting.delete(id);
      });
  }

  private restart(port: Socket | undefined) {
    this.port = port;
    for (const resolve of this.waiting.values()) resolve({ code: null, stdout: '', stderr: '' });
    this.waiting.clear();
  }
}
