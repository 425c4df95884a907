import { lookup } from 'node:dns/promises';
import { isIP, type Socket } from 'node:net';
import { unescape as decode } from 'node:querystring';
import type { Endpoint } from './proxy.ts';
import type { SocketReader } from './socket-reader.ts';

const CONNECT = 1;
const LOGIN = { none: 0, password: 2 };
const ADDRESS = { ipv4: 1, name: 3, ipv6: 4 };
const SOCKS4_GRANTED = 90;
const SOCKS5_REFUSALS: Readonly<Record<number, string>> = {
  2: 'its rules do not allow the connection',
  3: 'it cannot reach the network',
  4: 'it cannot reach the host',
  5: 'the host refused the connection',
  6: 'the host did not answer it',
  8: 'it does not take that kind of address',
};

/** Asks a SOCKS proxy to join `socket` to the target. */
export function askSocks(socket: Socket, reader: SocketReader, proxy: URL, target: Endpoint): Promise<void> {
  return (proxy.protocol.startsWith('socks4') ? askSocks4 : askSocks5)(socket, reader, proxy, target);
}

/** RFC 1928, and RFC 1929 for the password. The proxy looks the name up: where one is needed, DNS is often blocked too. */
async function askSocks5(socket: Socket, reader: SocketReader, proxy: URL, { host, port }: Endpoint): Promise<void> {
  const logins = proxy.username || proxy.password ? [LOGIN.none, LOGIN.password] : [LOGIN.none];
  socket.write(Buffer.from([5, logins.length, ...logins]));
  const [version, login] = await reader.bytes(2);
  if (version !== 5) throw new Error('it does not speak SOCKS5');
  if (login === LOGIN.password && logins.includes(login)) {
    socket.write(Buffer.from([1, ...withLength(decode(proxy.username)), ...withLength(decode(proxy.password))]));
    if ((await reader.bytes(2))[1] !== 0) throw new Error('it refused the user name or the password');
  } else if (login !== LOGIN.none) throw new Error('it wants a login, as in socks5://user:password@proxy:1080');

  socket.write(Buffer.from([5, CONNECT, 0, ...socks5Address(host), ...twoBytes(port)]));
  const [, refusal = 0, , type] = await reader.bytes(4);
  if (refusal !== 0) throw new Error(SOCKS5_REFUSALS[refusal] ?? `it failed with SOCKS error ${refusal}`);
  // The reply ends with the proxy's own address and port.
  const length = type === ADDRESS.name ? (await reader.bytes(1)).readUInt8() : type === ADDRESS.ipv6 ? 16 : 4;
  await reader.bytes(length + 2);
}

/** SOCKS4 takes only an IPv4 address. With SOCKS4a, the address 0.0.0.1 says that a name follows. */
async function askSocks4(socket: Socket, reader: SocketReader, proxy: URL, { host, port }: Endpoint): Promise<void> {
  if (isIP(host) === 6) throw new Error('SOCKS4 cannot reach an IPv6 address');
  const byName = proxy.protocol === 'socks4a:' && !isIP(host);
  const address = byName ? '0.0.0.1' : (await lookup(host, 4)).address;
  const texts = Buffer.from(`${decode(proxy.username)}\0${byName ? `${host}\0` : ''}`);
  socket.write(Buffer.from([4, CONNECT, ...twoBytes(port), ...address.split('.').map(Number), ...texts]));
  const [version, answer] = await reader.bytes(8);
  if (version !== 0) throw new Error('it does not speak SOCKS4');
  if (answer !== SOCKS4_GRANTED) throw new Error(`it failed with SOCKS error ${answer}`);
}

function socks5Address(host: string): number[] {
  if (isIP(host) === 4) return [ADDRESS.ipv4, ...host.split('.').map(Number)];
  if (isIP(host) === 0) return [ADDRESS.name, ...withLength(host)];
  // A URL writes an IPv6 address in hex groups alone, with `::` for a run of zeros.
  const [before = [], after = []] = host.split('::').map((half) => half.split(':').filter(Boolean));
  const groups = [...before, ...Array<string>(8 - before.length - after.length).fill('0'), ...after];
  return [ADDRESS.ipv6, ...groups.flatMap((group) => twoBytes(Number.parseInt(group, 16)))];
}

function withLength(text: string): number[] {
  const bytes = Buffer.from(text);
  if (bytes.length > 255) throw new Error('SOCKS5 takes no name or password of more than 255 bytes');
  return [bytes.length, ...bytes];
}

function twoBytes(value: number): number[] {
  return [value >> 8, value & 0xff];
}
