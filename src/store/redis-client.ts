import { isIP } from 'node:net';
import { messageOf } from '../common/text.ts';

/** As much of a node-redis client as the store uses. */
export interface Client {
  connect(): Promise<unknown>;
  sendCommand(command: string[]): Promise<unknown>;
  on(event: 'error', listener: (error: unknown) => void): unknown;
  unref(): void;
  destroy(): void;
}

/** Loads the optional `redis` package. Gives a way to make clients, or what is wrong with the package. */
export async function loadRedis(): Promise<{ createClient(url: string): Client } | { readonly problem: string }> {
  try {
    // Bundlers take an import directly inside `try` as optional: they bundle it if it is installed, and go on if not.
    const redis = await import(/* turbopackOptional: true */ 'redis');
    // Its version cannot be read in a bundle. This export came with 5, as did the client's `destroy`.
    if (!('createSentinel' in (redis as object))) return { problem: 'The one that is installed is older.' };
    return {
      createClient: (url) => redis.createClient({ url, socket: socketOptions(url), maintNotifications: 'disabled' }),
    };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

function socketOptions(url: string) {
  const { protocol, hostname } = new URL(url);
  // The client's own reconnect timer would keep the process alive.
  const options = { reconnectStrategy: false } as const;
  // Some hosts route by the name in the TLS handshake (SNI), which the client does not send by itself. It may not be an address.
  const isName = isIP(hostname.replace(/^\[|\]$/g, '')) === 0;
  return protocol === 'rediss:' && isName ? ({ ...options, tls: true, servername: hostname } as const) : options;
}
