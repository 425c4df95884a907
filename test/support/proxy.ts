import { once } from 'node:events';
import { createServer, request as send } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { connect, createServer as createSocketServer } from 'node:net';
import { pipeline } from 'node:stream';
import { onTestFinished, vi } from 'vitest';

/** Hides the machine's own proxy settings from the current test. */
export function useNoProxy() {
  for (const name of ['http_proxy', 'https_proxy', 'all_proxy', 'no_proxy']) {
    for (const spelling of [name, name.toUpperCase()]) vi.stubEnv(spelling, undefined);
  }
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** Resolves to the server's `host:port`. It closes with the test. */
export async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const sockets = [];
  server.on('connection', (socket) => sockets.push(socket));
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return `127.0.0.1:${server.address().port}`;
}

/** Joins a socket to the URL's port on loopback, whatever host the URL names. */
export function pipeTo(url, socket) {
  pipeline(socket, connect(Number(new URL(url).port), '127.0.0.1'), socket, () => {});
}

/**
 * An HTTP proxy. It answers CONNECT with a status, or else hangs or hangs up. It passes on a request that names a whole
 * URL, as long as `forwards`. Whatever host it is asked for, it connects to loopback.
 */
export async function startProxy(answer: number | 'hang' | 'close' = 200, { forwards = true, login, tls } = {}) {
  const [asked, forwarded] = [[], []];
  const isStranger = ({ headers }) => login && headers['proxy-authorization'] !== `Basic ${btoa(login)}`;
  const proxy = tls ? createSecureServer(tls) : createServer();
  proxy.on('connect', (request, socket) => {
    asked.push(request.url);
    socket.on('error', () => {});
    if (answer === 'hang') return;
    if (answer === 'close') return void socket.end();
    const status = isStranger(request) ? 407 : answer;
    socket.write(`HTTP/1.1 ${status} \r\n\r\n`);
    if (status === 200) pipeTo(`http://${request.url}`, socket);
    else socket.end();
  });
  proxy.on('request', (request, response) => {
    if (isStranger(request)) return void response.writeHead(407).end();
    if (!forwards || !URL.canParse(request.url)) return void response.writeHead(403).end();
    forwarded.push(request.url);
    const { port, pathname, search } = new URL(request.url);
    const { 'proxy-authorization': _, ...headers } = request.headers;
    const options = { host: '127.0.0.1', port, path: pathname + search, method: request.method, headers, agent: false };
    const onward = send(options, (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)));
    request.pipe(onward.on('error', () => response.writeHead(502).end()));
  });
  return { asked, forwarded, url: `${tls ? 'https' : 'http'}://${await listen(proxy)}` };
}

/** A SOCKS proxy of versions 4, 4a and 5, which also connects only to loopback. `refusal` is a SOCKS5 reply code. */
export async function startSocks({ login, refusal = 0 } = {}) {
  const asked = [];
  async function greet(socket) {
    const next = async () => (await once(socket, 'data'))[0];
    const hello = await next();
    if (hello[0] === 4) {
      const [, name] = String(hello.subarray(8)).split('\0');
      socket.write(Buffer.from([0, 90, 0, 0, 0, 0, 0, 0]));
      return [name || hello.subarray(4, 8).join('.'), hello.readUInt16BE(2)];
    }
    const method = login ? 2 : 0;
    socket.write(Buffer.from([5, hello.subarray(2).includes(method) ? method : 255]));
    if (login) {
      const given = await next();
      const matches = `${given.subarray(2, 2 + given[1])}:${given.subarray(3 + given[1])}` === login;
      socket.write(Buffer.from([1, matches ? 0 : 1]));
    }
    const request = await next();
    const address = request.subarray(4, -2);
    const host = { 1: address.join('.'), 3: String(address.subarray(1)), 4: address.toString('hex') }[request[3]];
    socket.write(Buffer.from([5, refusal, 0, 3, 2, ...Buffer.from('me'), 0, 0]));
    return [host, request.readUInt16BE(request.length - 2)];
  }
  const proxy = createSocketServer(async (socket) => {
    const [host, port] = await greet(socket).catch(() => []);
    if (!port) return;
    asked.push(`${host}:${port}`);
    pipeTo(`http://proxied:${port}`, socket);
  });
  return { asked, host: await listen(proxy) };
}
