import type { IncomingMessage } from 'node:http';
import type { SecureContextOptions } from 'node:tls';
import { forwardingError, TunnelRefused } from '../channels/http/connect.ts';
import { basicAuth } from '../channels/http/message.ts';
import { proxyFor } from '../channels/http/proxy.ts';
import { isLoopback } from './address.ts';
import { Pool, type Post } from './pool.ts';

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
    this.#toServer = new Pool(url, { proxy, tls });
    this.#toProxy = proxy && { url: proxy, pool: new Pool(proxy, {}), authorization: basicAuth(proxy) };
  }

  async post(request: Post): Promise<IncomingMessage> {
    const post = { ...request, headers: { host: this.#url.host, ...request.headers } };
    if (this.#toProxy && this.#proxyForwards) return this.#forward(post, this.#toProxy);
    try {
      return await this.#toServer.post(post);
    } catch (error) {
      if (this.#toProxy && error instanceof TunnelRefused) return this.#forward(post, this.#toProxy);
      throw error;
    }
  }

  destroy(): void {
    this.#toServer.destroy();
    this.#toProxy?.pool.destroy();
  }

  async #forward(post: Post, { url, pool, authorization }: ProxyPool): Promise<IncomingMessage> {
    const path = this.#url.origin + post.path;
    const headers = { ...post.headers, 'proxy-authorization': authorization };
    // A proxy that does nothing but tunnel refuses one while the server is down, so a failure starts over.
    let passedOn = false;
    try {
      const response = await pool.post({ ...post, path, headers });
      const { statusCode = 0 } = response;
      const refusal = forwardingError(url, this.#url, statusCode);
      if (refusal) {
        response.destroy();
        throw refusal;
      }
      passedOn = statusCode < 300;
      return response;
    } finally {
      this.#proxyForwards = passedOn;
    }
  }
}
