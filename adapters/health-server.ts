import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { Registry } from 'prom-client';

export interface HealthOptions {
  healthPort?: number;
  healthHost?: string;
}

/** Serves `/healthz`, `/readyz` and `/metrics`. With no port it serves nothing. */
export async function serveHealth(
  { healthPort, healthHost = '127.0.0.1' }: HealthOptions,
  isReady: () => boolean,
  metrics: Registry,
): Promise<Server | undefined> {
  if (healthPort === undefined) return undefined;
  const answer = async (path: string | undefined): Promise<[number, string]> => {
    if (path === '/metrics') return [200, await metrics.metrics()];
    if (path === '/readyz' && !isReady()) return [503, 'not ready\n'];
    return path === '/healthz' || path === '/readyz' ? [200, 'ok\n'] : [404, 'not found\n'];
  };
  const server = createServer((request, response) => {
    answer(request.url?.split('?')[0]).then(
      ([status, body]) => response.writeHead(status, { 'Content-Type': metrics.contentType }).end(body),
      () => response.writeHead(500).end(),
    );
  });
  await once(server.listen(healthPort, healthHost), 'listening');
  return server.unref();
}
