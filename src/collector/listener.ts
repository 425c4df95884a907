import { once } from 'node:events';
import type { AddressInfo, Server, Socket } from 'node:net';
import { messageOf } from '../common/text.ts';
import { within } from '../common/within.ts';
import { type Address, addressLabel } from './address.ts';

const MAX_CONNECTIONS = 10_000;

export interface Listener {
  readonly address: Address;
  /** Takes no more connections, gives the open ones `graceMs` to finish, and cuts those that are left. */
  close(graceMs: number): Promise<void>;
}

/** @param onDrain Asks the open connections to close when they can. */
export async function listen(server: Server, address: Address, flag: string, onDrain?: () => void): Promise<Listener> {
  const sockets = new Set<Socket>();
  server.maxConnections = MAX_CONNECTIONS;
  server.on('connection', (socket) => {
    sockets.add(socket);
    socket.once('close', () => sockets.delete(socket));
  });
  try {
    await once(server.listen(address.port, address.host), 'listening');
  } catch (error) {
    const taken = (error as NodeJS.ErrnoException).code === 'EADDRINUSE';
    const cause = taken ? 'the port is taken, perhaps by Jaeger or a Collector' : messageOf(error);
    throw new Error(`Cannot listen on ${addressLabel(address)}: ${cause}. Choose another address with ${flag}.`);
  }
  // From here on an error is one failed accept, such as for lack of file descriptors. That client tries again.
  server.on('error', () => {});
  return {
    address: { host: address.host, port: (server.address() as AddressInfo).port },
    async close(graceMs) {
      const drained = new Promise((resolve) => server.close(resolve));
      // Node would wait for a spare connection that a client opened and never used.
      for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
      onDrain?.();
      await within(graceMs, drained);
      for (const socket of sockets) socket.destroy();
    },
  };
}
