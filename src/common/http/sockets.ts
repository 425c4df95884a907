import { lookup } from 'node:dns/promises';
import type { Socket } from 'node:net';
import { unescape as decode } from 'node:querystring';
import type { SecureContextOptions } from 'node:tls';
import type * as Undici from 'undici';
import { detached } from '../detached.ts';
import { messageOf } from '../text.ts';
import { endpointOf } from './proxy.ts';

/** Node's own 250 ms for each address of a dual-stack host gives up on a link that is merely slow. */
const DUAL_STACK = { autoSelectFamily: true, autoSelectFamilyAttemptTimeout: 2500 };

export const WANTS_LOGIN = 'it wants a valid user name and password in its URL';

/** How to open sockets. */
export interface Dialer {
  readonly undici: typeof Undici;
  /** For each step: the connection, the proxy's answer and the TLS handshake. */
  readonly timeout: number;
  /** Destroys the sockets, also once they are connected. */
  readonly signal: AbortSignal;
}

export class ProxyError extends Error {
  constructor(proxy: URL, problem: string) {
    super(`the proxy ${proxy.host} failed: ${problem}`);
  }
}

/** An HTTP proxy opened no tunnel to an `http://` target. Many allow tunnels only to port 443. */
export class TunnelRefused extends ProxyError {}

/** Says why a request failed. Connecting to every address of a host fails with an error that has only a code. */
export function networkProblem(error: unknown): string {
  const code = (error as NodeJS.ErrnoException | undefined)?.code;
  if (code === 'ERR_SSL_WRONG_VERSION_NUMBER') return 'that port does not speak TLS, so its URL may need http://';
  if (code === 'UND_ERR_HEADERS_TIMEOUT') return 'it did not answer in time';
  return messageOf(error) || (code ?? 'network error');
}

/** The value of an authorization header, for a URL that has a user name or a password. */
export function basicAuth({ username, password }: URL): string | undefined {
  if (!username && !password) return undefined;
  return `Basic ${Buffer.from(decode(`${username}:${password}`)).toString('base64')}`;
}

/** Hands our own way of opening a socket to undici. */
export function connector(open: () => Promise<Socket>): Undici.buildConnector.connector {
  return (_, done) => {
    open().then(
      (socket) => done(null, socket),
      (error) => done(error, null),
    );
  };
}

/** A socket that is ready for a request to `target`. `tls` is for the target, and not for the proxy. */
export async function connect(dialer: Dialer, target: URL, proxy?: URL, tls?: SecureContextOptions): Promise<Socket> {
  if (!proxy) return dial(dialer, target, tls);
  const socket = await dial(dialer, proxy).catch((error) => {
    throw new ProxyError(proxy, networkProblem(error));
  });
  const isSocks = proxy.protocol.startsWith('socks');
  try {
    await (isSocks ? askSocks : askHttp)(dialer, socket, proxy, target);
  } catch (error) {
    socket.destroy();
    if (error instanceof ProxyError) throw error;
    throw new (!isSocks && target.protocol === 'http:' ? TunnelRefused : ProxyError)(proxy, networkProblem(error));
  }
  return target.protocol === 'https:' ? dial(dialer, target, tls, socket) : socket;
}

function dial({ undici, ...limits }: Dialer, url: URL, tls?: SecureContextOptions, tunnel?: Socket): Promise<Socket> {
  const { host, port } = endpointOf(url);
  const address = { host: url.host, hostname: host, port: String(port), protocol: url.protocol, httpSocket: tunnel };
  return new Promise((resolve, reject) => {
    const open = undici.buildConnector({ ...tls, ...DUAL_STACK, ...limits, port });
    open(address, (error, socket) => (socket ? resolve(socket) : reject(error)));
  });
}

async function askHttp({ undici, timeout }: Dialer, socket: Socket, proxy: URL, target: URL): Promise<void> {
  const host = `${target.hostname}:${endpointOf(target).port}`;
  const client = new undici.Client(proxy.origin, { connect: connector(async () => socket), headersTimeout: timeout });
  const headers = { host, 'proxy-authorization': basicAuth(proxy) };
  const { statusCode } = await client.connect({ path: host, headers }).finally(() => client.destroy());
  if (statusCode === 407 || statusCode === 401) throw new ProxyError(proxy, WANTS_LOGIN);
  if (statusCode >= 300) throw new Error(`it answered HTTP ${statusCode} when asked for a tunnel to ${host}`);
}

/** The proxy looks the name up, since DNS is often blocked too where one is needed. Only SOCKS4 cannot. */
async function askSocks({ timeout }: Dialer, socket: Socket, proxy: URL, target: URL): Promise<void> {
  const { SocksClient } = await detached(() => import('socks'));
  const { host, port } = endpointOf(target);
  const login = { userId: decode(proxy.username), password: decode(proxy.password) };
  await SocksClient.createConnection({
    command: 'connect',
    existing_socket: socket,
    proxy: { ...endpointOf(proxy), ...login, type: proxy.protocol.startsWith('socks4') ? 4 : 5 },
    destination: { host: proxy.protocol === 'socks4:' ? (await lookup(host, 4)).address : host, port },
    timeout,
  });
}
