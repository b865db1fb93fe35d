import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { LOOPBACK } from '../../../sandbox/server.js';
import { SeededRandom } from '../random.js';
import type { ImagePool } from './pool.js';

/** Each costs the rollout a retry, and a seed has to end. */
const MAX_FAILURES = 3;

/** One pool's hook server and Prometheus stand-in, on loopback. Both are sometimes away. */
export class Endpoints {
  /** The bodies of the `pre-drain` calls that passed. */
  readonly preDrains: string[] = [];
  private readonly server: Server;
  private readonly random: SeededRandom;
  private failures = 0;

  constructor(private readonly pool: ImagePool) {
    this.random = new SeededRandom(`endpoints ${pool.seed}`);
    // A worker that is killed breaks off its request.
    this.server = createServer(
      (request, response) => void this.answer(request, response).catch(() => response.destroy()),
    );
  }

  /** Resolves with the base URL. */
  async listen(): Promise<string> {
    await once(this.server.listen(0, LOOPBACK), 'listening');
    return `http://${LOOPBACK}:${(this.server.address() as AddressInfo).port}`;
  }

  close(): void {
    this.server.close().closeAllConnections();
  }

  private async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await text(request);
    const goesWrong = this.failures < MAX_FAILURES && this.random.oneIn(3);
    if (goesWrong) this.failures++;
    if (request.url?.endsWith('/api/v1/query')) await this.answerQuery(body, goesWrong, response);
    else this.answerHook(request.url === '/pre-drain', body, goesWrong, response);
  }

  private answerHook(isPreDrain: boolean, body: string, goesWrong: boolean, response: ServerResponse): void {
    const { pool } = this;
    pool.markCovered('hooks');
    if (!goesWrong) {
      if (isPreDrain) this.preDrains.push(body);
      response.end();
    } else if (isPreDrain && this.random.oneIn(2)) {
      pool.recordFault('pre-drain hook refuses');
      response.writeHead(409).end();
    } else {
      pool.recordFault('hook server away');
      response.destroy();
    }
  }

  /** The error rate of the nodes that the query names. A partial answer lacks those that have errors. */
  private async answerQuery(query: string, goesWrong: boolean, response: ServerResponse): Promise<void> {
    const { pool } = this;
    pool.markCovered('analysis');
    if (goesWrong && this.random.oneIn(2)) {
      pool.recordFault('Prometheus away');
      return void response.destroy();
    }
    const hasErrors = (name: string): boolean => query.includes(name) && pool.runsTarget(name);
    const fails = !goesWrong && pool.scenario.flaw === 'analysis fails' && pool.names.some(hasErrors);
    if (goesWrong) pool.recordFault('partial answer');
    if (fails) {
      pool.recordFault('analysis fails');
      await pool.referee.note({ kind: 'blame', digest: pool.target });
    }
    const data = { resultType: 'vector', result: [{ metric: {}, value: [Date.now() / 1000, fails ? '1' : '0'] }] };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ status: 'success', isPartial: goesWrong, data }));
  }
}
