import { once } from 'node:events';
import { createServer, request } from 'node:http';
import type { AddressInfo } from 'node:net';

const LARGE_BLOB_BYTES = 32 << 20;

/** Stands before the registry, to ask for a login or to keep a pull under way. */
export async function startRegistryFront(registry: string, login?: string) {
  const server = createServer((incoming, reply) => {
    if (login && incoming.headers.authorization !== `Basic ${btoa(login)}`) {
      return reply.writeHead(401, { 'WWW-Authenticate': 'Basic realm="test"' }).end();
    }
    const { method, headers, url } = incoming;
    if (url.includes('/blobs/')) front.blobRequests++;
    const onward = request(`http://${registry}${url}`, { method, headers }, (answer) => {
      reply.writeHead(answer.statusCode, answer.headers).on('close', () => answer.destroy());
      if (!front.stallsLargeLayers || Number(answer.headers['content-length'] ?? 0) < LARGE_BLOB_BYTES) {
        return answer.pipe(reply);
      }
      answer.once('readable', () => reply.write(answer.read(), () => front.stalledPulls++));
    });
    incoming.pipe(onward.on('error', () => reply.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const front = {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    /** A download that begins while this is set never ends. */
    stallsLargeLayers: false,
    stalledPulls: 0,
    blobRequests: 0,
    stop: () => server.close().closeAllConnections(),
  };
  return front;
}
