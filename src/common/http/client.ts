import { setMaxListeners } from 'node:events';
import type { IncomingHttpHeaders } from 'node:http';
import type { Socket } from 'node:net';
import type { SecureContextOptions } from 'node:tls';
import type * as Undici from 'undici';
import { detached } from '../detached.ts';
import { proxyFor } from './proxy.ts';
import { basicAuth, connect, connector, networkProblem, ProxyError, TunnelRefused, WANTS_LOGIN } from './sockets.ts';

export { basicAuth, networkProblem };

const CONNECT_TIMEOUT_MS = 5_000;
const MAX_CONNECTIONS = 128;
const MAX_BODY_BYTES = 2 ** 20;
const BODY_TIMEOUT_MS = 2_000;

export interface ClientOptions {
  /** For the server, and not for a proxy. */
  readonly tls?: SecureContextOptions;
  /** Gets each new socket before a request is written to it. */
  readonly onSocket?: (socket: Socket) => void;
}

export interface Post {
  readonly path: string;
  /** A header that is `undefined` is left out. */
  readonly headers: Readonly<Record<string, string | undefined>>;
  readonly body: Uint8Array | string;
  /** A request that is still waiting for its connection ends only when that comes or fails. */
  readonly signal?: AbortSignal;
}

export interface Reply {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
  /** The body broke off, passed 1 MiB or took over two seconds, so only its start is here. The status stands. */
  readonly cut: boolean;
}

let loading: Promise<typeof Undici> | undefined;

/** undici takes 0.1 s to load, which an app that never alerts should not pay. */
export function loadUndici(): Promise<typeof Undici> {
  // The first undici to load provides the dispatcher of the app's `fetch`. Using `Headers` loads Node's own before ours.
  new Headers();
  // Bun replaces the bare name `undici` with a stand-in.
  loading ??= detached(() => import('undici/index.js'));
  return loading;
}

/** Kept-alive connections to one server, through the proxy that the environment names. It follows no redirect. */
export class HttpClient {
  readonly #url: URL;
  readonly #proxy: URL | undefined;
  readonly #options: ClientOptions;
  readonly #closed = new AbortController();
  #toServer?: Undici.Pool;
  #toProxy?: Undici.Pool;
  /** Whether the proxy refused a tunnel, and has passed requests on since. */
  #proxyForwards = false;

  /** @throws if the proxy's setting is not a URL. */
  constructor(url: URL, options: ClientOptions = {}) {
    this.#url = url;
    this.#proxy = proxyFor(url);
    this.#options = options;
    setMaxListeners(0, this.#closed.signal);
  }

  /** Makes one attempt. It rejects only if no status came: `networkProblem` words the error. */
  async post(post: Post): Promise<Reply> {
    const undici = await loadUndici();
    this.#closed.signal.throwIfAborted();
    const proxy = this.#proxy;
    if (proxy && this.#proxyForwards) return this.#forward(undici, proxy, post);
    try {
      // A tunnel is asked for first, as it keeps a secret path out of the proxy's access log.
      this.#toServer ??= this.#pool(undici, this.#url, proxy, this.#options.tls);
      return await exchange(this.#toServer, post);
    } catch (error) {
      if (proxy && error instanceof TunnelRefused) return this.#forward(undici, proxy, post);
      throw error;
    }
  }

  /** Closes every connection, and fails the requests that are under way or waiting. */
  destroy(reason = new Error('the client is closed')): void {
    for (const pool of [this.#toServer, this.#toProxy]) void pool?.destroy(reason);
    this.#closed.abort(reason);
  }

  /** Has the proxy pass a request on, which names the whole URL in its first line. */
  async #forward(undici: typeof Undici, proxy: URL, post: Post): Promise<Reply> {
    const { origin, host } = this.#url;
    const headers = { host, ...post.headers, 'proxy-authorization': basicAuth(proxy) };
    this.#toProxy ??= this.#pool(undici, proxy);
    const reply = await exchange(this.#toProxy, { ...post, path: origin + post.path, headers }).catch((error) => {
      this.#proxyForwards = false;
      throw new ProxyError(proxy, networkProblem(error));
    });
    // A proxy that only tunnels refuses to while the server is down, so any failure starts over.
    this.#proxyForwards = reply.status < 300;
    if (reply.status === 407) throw new ProxyError(proxy, WANTS_LOGIN);
    // Taking the proxy's 403 for the server's would drop the data and blame the wrong setting.
    if (reply.status === 403) throw new ProxyError(proxy, `it, or ${host} behind it, answered HTTP 403`);
    return reply;
  }

  #pool(undici: typeof Undici, url: URL, proxy?: URL, tls?: SecureContextOptions): Undici.Pool {
    const dialer = { undici, timeout: CONNECT_TIMEOUT_MS, signal: this.#closed.signal };
    const open = async (): Promise<Socket> => {
      const socket = await connect(dialer, url, proxy, tls);
      this.#options.onSocket?.(socket);
      return socket;
    };
    return new undici.Pool(url.origin, { connections: MAX_CONNECTIONS, connect: connector(open) });
  }
}

async function exchange(pool: Undici.Pool, post: Post): Promise<Reply> {
  const { statusCode: status, headers, body } = await pool.request({ ...post, method: 'POST' });
  const chunks: Buffer[] = [];
  let length = 0;
  let cut = false;
  const timer = setTimeout(() => body.destroy(), BODY_TIMEOUT_MS).unref();
  try {
    for await (const chunk of body) {
      length += chunk.length;
      if (length > MAX_BODY_BYTES) body.destroy();
      else chunks.push(chunk);
    }
  } catch {
    cut = true;
  }
  clearTimeout(timer);
  return { status, headers, body: Buffer.concat(chunks), cut: cut || length > MAX_BODY_BYTES };
}
