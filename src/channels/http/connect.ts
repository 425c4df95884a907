import { once } from 'node:events';
import net, { type Socket } from 'node:net';
import { addAbortSignal } from 'node:stream';
import tls, { type SecureContextOptions } from 'node:tls';
import { messageOf } from '../../common/text.ts';
import { basicAuth, readHead, requestHead } from './message.ts';
import { endpointOf } from './proxy.ts';
import { SocketReader } from './socket-reader.ts';
import { askSocks } from './socks.ts';

/** Node's own 250 ms for each address of a dual-stack host gives up on a link that is merely slow. */
const ADDRESS_TIMEOUT_MS = 2500;

const WANTS_LOGIN = 'it wants a valid user name and password in its URL';

export interface ConnectOptions {
  /** Destroys the socket, also once it is connected. */
  readonly signal: AbortSignal;
  readonly proxy?: URL;
  /** For the target, and not for the proxy. */
  readonly tls?: SecureContextOptions;
}

export class ProxyError extends Error {
  constructor(proxy: URL, problem: string) {
    super(`the proxy ${proxy.host} failed: ${problem}`);
  }
}

/**
 * An HTTP proxy opened no tunnel to a plain `http://` target. Many allow tunnels only to port 443, and expect to be sent
 * any other request themselves, with the whole URL in its first line. A tunnel is asked for first, as it keeps a secret
 * path out of the proxy's access log.
 */
export class TunnelRefused extends ProxyError {}

/** A socket that is ready for a request to `target`. */
export async function connect(target: URL, options: ConnectOptions): Promise<Socket> {
  const { proxy, signal } = options;
  const socket = proxy ? await tunnel(target, proxy, signal) : await dial(target, signal);
  return target.protocol === 'https:' ? secure(socket, target, options) : socket;
}

/** Says why a request failed. Connecting to every address of a host fails with an error that has only a code. */
export function networkProblem(error: unknown): string {
  const code = (error as NodeJS.ErrnoException | undefined)?.code;
  if (code === 'ERR_SSL_WRONG_VERSION_NUMBER') return 'that port does not speak TLS, so its URL may need http://';
  return messageOf(error) || (code ?? 'network error');
}

/**
 * Why a request that a proxy was to pass on did not arrive, if its status says so. A 403 is the proxy's as likely as the
 * target's, and taking it for the target's would drop the data and blame the wrong setting.
 */
export function forwardingError(proxy: URL, target: URL, status: number): ProxyError | undefined {
  if (status === 407) return new ProxyError(proxy, WANTS_LOGIN);
  return status === 403 ? new ProxyError(proxy, `it, or ${target.host} behind it, answered HTTP 403`) : undefined;
}

function dial(url: URL, signal: AbortSignal): Promise<Socket> {
  signal.throwIfAborted();
  const options = { ...endpointOf(url), autoSelectFamily: true, autoSelectFamilyAttemptTimeout: ADDRESS_TIMEOUT_MS };
  return opened(net.connect(options).setNoDelay(), 'connect', signal);
}

async function secure(socket: Socket, url: URL, options: ConnectOptions): Promise<Socket> {
  const { host } = endpointOf(url);
  const servername = net.isIP(host) ? undefined : host;
  try {
    const secured = tls.connect({ ...options.tls, socket, host, servername, ALPNProtocols: ['http/1.1'] });
    return await opened(secured, 'secureConnect', options.signal);
  } catch (error) {
    socket.destroy();
    throw error;
  }
}

async function opened(socket: Socket, event: string, signal: AbortSignal): Promise<Socket> {
  // Whoever reads the socket is told of an error. One that comes between readers must not end the app.
  socket.on('error', () => {});
  await once(addAbortSignal(signal, socket), event, { signal });
  return socket;
}

async function tunnel(target: URL, proxy: URL, signal: AbortSignal): Promise<Socket> {
  const socket = await connect(proxy, { signal }).catch((error) => {
    throw new ProxyError(proxy, networkProblem(error));
  });
  const isSocks = proxy.protocol.startsWith('socks');
  const reader = new SocketReader(socket);
  try {
    await (isSocks ? askSocks(socket, reader, proxy, endpointOf(target)) : askHttp(socket, reader, proxy, target));
    await reader.release();
    return socket;
  } catch (error) {
    socket.destroy();
    if (error instanceof ProxyError) throw error;
    const mayForward = !isSocks && target.protocol === 'http:' && !signal.aborted;
    throw new (mayForward ? TunnelRefused : ProxyError)(proxy, networkProblem(error));
  }
}

async function askHttp(socket: Socket, reader: SocketReader, proxy: URL, target: URL): Promise<void> {
  const host = `${target.hostname}:${endpointOf(target).port}`;
  socket.write(requestHead('CONNECT', host, { host, 'proxy-authorization': basicAuth(proxy) }));
  const { status } = await readHead(reader);
  if (status === 407 || status === 401) throw new ProxyError(proxy, WANTS_LOGIN);
  if (status >= 300) throw new Error(`it answered HTTP ${status} when asked for a tunnel to ${host}`);
}
