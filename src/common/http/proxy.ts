import { BlockList, isIP } from 'node:net';

const PORTS: Readonly<Record<string, number>> = {
  'http:': 80,
  'https:': 443,
  'socks:': 1080,
  'socks4:': 1080,
  'socks4a:': 1080,
  'socks5:': 1080,
  'socks5h:': 1080,
};

/** Written as entries of NO_PROXY. A proxy would take these for its own machine. */
const LOOPBACK = ['localhost', '127.0.0.0/8', '0.0.0.0', '::1', '::', '::ffff:127.0.0.0/104'];

interface Endpoint {
  /** An IPv6 address has no brackets. */
  readonly host: string;
  readonly port: number;
}

export function endpointOf({ hostname, port, protocol }: URL): Endpoint {
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port || PORTS[protocol]) };
}

/**
 * The proxy that the environment names for this URL, if any.
 *
 * @throws if that setting is no proxy's URL. The message names the variable but not its value, which may hold a password.
 */
export function proxyFor(target: URL, env: NodeJS.ProcessEnv = process.env): URL | undefined {
  const endpoint = endpointOf(target);
  const exceptions = (env.no_proxy ?? env.NO_PROXY ?? '').toLowerCase().split(/[,\s]+/);
  if ([...LOOPBACK, ...exceptions].some((entry) => covers(entry, endpoint))) return undefined;

  const name = [...(target.protocol === 'https:' ? ['HTTPS_PROXY'] : []), 'HTTP_PROXY', 'ALL_PROXY']
    .map((upper) => (env[upper.toLowerCase()] === undefined ? upper : upper.toLowerCase()))
    .find((spelling) => env[spelling]);
  return name === undefined ? undefined : parseProxy(name, env[name] ?? '');
}

function parseProxy(name: string, value: string): URL {
  const whole = value.includes('://') ? value : `http://${value}`;
  const url = URL.canParse(whole) ? new URL(whole) : undefined;
  if (!url?.hostname) throw new Error(`${name} is not a URL such as http://proxy:3128`);
  if (!(url.protocol in PORTS)) throw new Error(`${name} must start with http://, https://, socks5:// or socks4://`);
  return url;
}

/** Whether an entry of NO_PROXY covers an endpoint. No name is looked up, so a range covers only addresses. */
function covers(entry: string, { host, port }: Endpoint): boolean {
  if (entry === '*') return true;
  // The colons of a bare IPv6 address are no port.
  const [, pattern = entry, onlyPort] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  if (onlyPort && Number(onlyPort) !== port) return false;
  const [address = '', bits] = pattern.replace(/[[\]]/g, '').split('/');
  if (isIP(address)) return isInRange(host, address, bits);
  const domain = pattern.replace(/^\*?\.|\.$/g, '');
  return domain !== '' && `.${host.replace(/\.$/, '')}`.endsWith(`.${domain}`);
}

function isInRange(host: string, address: string, bits: string | undefined): boolean {
  const [family, width] = isIP(address) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const prefix = bits ?? String(width);
  if (isIP(host) !== isIP(address) || !/^\d+$/.test(prefix) || Number(prefix) > width) return false;
  const range = new BlockList();
  range.addSubnet(address, Number(prefix), family);
  return range.check(host, family);
}
