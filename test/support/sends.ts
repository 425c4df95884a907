import { subscribe } from 'node:diagnostics_channel';

const sockets = new Set();

// Node announces a socket from inside the call that makes it, so the stack says whose it is.
subscribe('net.client.socket', ({ socket }) => {
  if (!new Error().stack.includes('channels/http/')) return;
  sockets.add(socket.once('close', () => sockets.delete(socket)));
});

/** How many requests of the built-in channels are under way. Fake time should stand still while any is. */
export const sendsInFlight = () => sockets.size;
