import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { LOOPBACK } from '../../sandbox/server.js';

/** A way to Temporal that can hold its answers back. */
export async function startTemporalProxy(address: string) {
  const [host, port] = address.split(':');
  const upstreams: Socket[] = [];
  const server = createServer((socket) => {
    const upstream = connect(Number(port), host).on('error', () => socket.destroy());
    upstreams.push(upstream);
    socket.on('error', () => upstream.destroy());
    socket.pipe(upstream).pipe(socket);
  });
  await once(server.listen(0, LOOPBACK), 'listening');
  return {
    address: `${LOOPBACK}:${server.address().port}`,
    hold: () => upstreams.forEach((upstream) => upstream.pause()),
    release: () => upstreams.forEach((upstream) => upstream.resume()),
    close: () => void server.close(),
  };
}
