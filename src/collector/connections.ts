import type { SecureContextOptions } from 'node:tls';
import { type buildConnector, type Dispatcher, Pool } from 'undici';
import { type ConnectOptions, connect, forwardingError, TunnelRefused } from '../channels/http/connect.ts';
import { basicAuth, type Fields } from '../channels/http/message.ts';
import { proxyFor } from '../channels/http/proxy.ts';
import { isLoopback } from './address.ts';

const CONNECT_TIMEOUT_MS = 5_000;
const KEEP_ALIVE_MS = 60_000;
const MAX_CONNECTIONS = 128;

interface Post {
  readonly path: string;
  readonly headers: Fields;
  readonly body: Uint8Array;
  readonly signal: AbortSignal;
}

interface ProxyPool {
  readonly url: URL;
  readonly pool: Pool;
  readonly authorization?: string;
}

/** The connections to one server. They go through the same proxies as alerts do, but never to reach loopback. */
export class Connections {
  readonly #url: URL;
  readonly #toServer: Pool;
  readonly #toProxy?: ProxyPool;
  /** Whether the proxy refused a tunnel, and has passed requests on since. */
  #proxyForwards = false;

  /** @throws if the proxy's setting is not a URL. */
  constructor(url: URL, tls?: SecureContextOptions) {
    const proxy = isLoopback(url.hostname) ? undefined : proxyFor(url);
    this.#url = url;
    this.#toServer = pool(url, connector(url, { proxy, tls }));
    this.#toProxy = proxy && { url: proxy, pool: pool(url, connector(proxy, {})), authorization: basicAuth(proxy) };
  }

  async post(post: Post): Promise<Dispatcher.ResponseData> {
    if (this.#toProxy && this.#proxyForwards) return this.#forward(post, this.#toProxy);
    try {
      return await this.#toServer.request({ ...post, method: 'POST' });
    } catch (error) {
      if (this.#toProxy && error instanceof TunnelRefused) return this.#forward(post, this.#toProxy);
      throw error;
    }
  }

  async destroy(): Promise<void> {
    await Promise.all([this.#toServer.destroy(), this.#toProxy?.pool.destroy()]);
  }

  async #forward(post: Post, { url, pool, authorization }: ProxyPool): Promise<Dispatcher.ResponseData> {
    const path = this.#url.origin + post.path;
    const headers = { ...post.headers, 'proxy-authorization': authorization };
    // A proxy that does nothing but tunnel refuses one while the server is down, so a failure starts over.
    let passedOn = false;
    try {
      const response = await pool.request({ ...post, method: 'POST', path, headers });
      const refusal = forwardingError(url, this.#url, response.statusCode);
      if (refusal) {
        await response.body.dump();
        throw refusal;
      }
      passedOn = response.statusCode < 300;
      return response;
    } finally {
      this.#proxyForwards = passedOn;
    }
  }
}

function pool({ origin }: URL, connect: buildConnector.connector): Pool {
  return new Pool(origin, { connections: MAX_CONNECTIONS, connect });
}

/** Aborting a request does not interrupt its connecting, so that has a time limit of its own. */
function connector(url: URL, options: Omit<ConnectOptions, 'signal'>): buildConnector.connector {
  return (_, done) => {
    const abort = new AbortController();
    const timer = setTimeout(() => abort.abort(), CONNECT_TIMEOUT_MS).unref();
    const tooSlow = `no connection in ${CONNECT_TIMEOUT_MS / 1000} s${options.proxy ? ' through the proxy' : ''}`;
    connect(url, { ...options, signal: abort.signal })
      .finally(() => clearTimeout(timer))
      .then(
        (socket) => done(null, socket.setKeepAlive(true, KEEP_ALIVE_MS)),
        (error) => done(abort.signal.aborted ? new Error(tooSlow) : error, null),
      );
  };
}
