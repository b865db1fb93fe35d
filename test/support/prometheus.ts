import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { temporaryFolder } from '../../sandbox/leftovers.js';
import { findPrograms } from '../../sandbox/programs/index.js';
import { answersOk, flags, freePort, LOOPBACK, Server } from '../../sandbox/server.js';
import { eventually } from './wait.js';

export interface Prometheus {
  /** For `analysis.address`. */
  address: string;
  /** Sets gauges, as in `{ 'errors{node="a"}': 0.5 }`, and resolves once queries see the new ones. */
  set(gauges: Record<string, number>): Promise<void>;
  /** Kill it and start it again for an outage. */
  server: Server;
  stop(): Promise<void>;
}

/** A real Prometheus that scrapes this process ten times a second. It takes about 5 s to find its target. */
export async function startPrometheus(): Promise<Prometheus> {
  const { prometheus } = await findPrograms(['prometheus']);
  const folder = await temporaryFolder(join(tmpdir(), 'bootc-rollout-prometheus-'));
  let samples: string[] = [];
  let revision = 0;
  // With timestamps, a scrape that times out on a busy machine does not mark the series stale.
  const page = () => samples.map((sample) => `${sample} ${Date.now()}\n`).join('');
  const exporter = createServer((_, response) => response.setHeader('content-type', 'text/plain').end(page()));
  await once(exporter.listen(0, LOOPBACK), 'listening');

  const targets = [`${LOOPBACK}:${(exporter.address() as AddressInfo).port}`];
  const job = { job_name: 'test', scrape_interval: '100ms', static_configs: [{ targets }] };
  await writeFile(join(folder.path, 'prometheus.yml'), stringify({ scrape_configs: [job] }));
  const host = `${LOOPBACK}:${await freePort()}`;
  const address = `http://${host}`;
  const server = new Server({
    program: prometheus,
    args: flags({ 'web.listen-address': host }),
    dir: folder.path,
    isReady: () => answersOk(`${address}/-/ready`),
  });
  await server.start();

  return {
    address,
    server,
    async set(gauges) {
      const query = `test_revision==${++revision}`;
      samples = Object.entries({ ...gauges, test_revision: revision }).map(([series, value]) => `${series} ${value}`);
      await eventually(async () => {
        const reply = await fetch(`${address}/api/v1/query?${new URLSearchParams({ query })}`);
        return (await reply.json()).data.result.length > 0;
      });
    },
    async stop() {
      await server.kill();
      exporter.close().closeAllConnections();
      await folder.remove();
    },
  };
}
