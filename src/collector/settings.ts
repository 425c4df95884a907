import { readFileSync } from 'node:fs';
import { validateHeaderName, validateHeaderValue } from 'node:http';
import { createSecureContext } from 'node:tls';
import { endpointOf } from '../common/http/proxy.ts';
import { messageOf, printable } from '../common/text.ts';
import { type Environment, SettingSource } from '../config/source.ts';
import type { Address } from './address.ts';
import type { Telemetry } from './exchange.ts';

const LOOPBACK = '127.0.0.1';
const HTTP_DEFAULT: Address = { host: LOOPBACK, port: 4318 };
const GRPC_DEFAULT: Address = { host: LOOPBACK, port: 4317 };
const SPOOL_MAX_MIB = 1024;
const USE_HEADERS = 'Put credentials in FALLBACK_ALERT_FORWARD_HEADERS.';
/** They describe the body or the connection, which are ours to describe. */
const OWN_HEADERS =
  /^(content-(type|length|encoding)|(accept|transfer)-encoding|connection|keep-alive|upgrade|expect)$/;

const string = { type: 'string' } as const;

/** For `parseArgs`. Each has a variable of the same name. Secrets have no flag, since `ps` shows flags to everyone. */
export const serveFlags = {
  listen: string,
  'grpc-listen': string,
  'tls-cert-file': string,
  'tls-key-file': string,
  forward: string,
  'forward-traces': string,
  'forward-ca-file': string,
  'forward-cert-file': string,
  'forward-key-file': string,
  'state-dir': string,
  'spool-max-mib': string,
} as const;

type Flag = keyof typeof serveFlags;

interface KeyPair {
  readonly cert: Buffer;
  readonly key: Buffer;
}

export interface ForwardSettings {
  /** Where each signal goes. */
  readonly urls: Readonly<Partial<Record<Telemetry, URL>>>;
  /** With lower-case names. */
  readonly headers: Readonly<Record<string, string>>;
  readonly tls?: Partial<KeyPair> & { readonly ca?: Buffer };
}

export interface ServeSettings {
  readonly listen: Address;
  readonly grpcListen?: Address;
  readonly tls?: KeyPair;
  /** The bearer token that clients must show. */
  readonly token?: string;
  readonly forward?: ForwardSettings;
  /** The spool is a folder in this one. `resolveConfig` knows the default, and what `off` means. */
  readonly stateDir?: string;
  readonly spoolMaxBytes: number;
}

/** Any problem should stop the server: a default in its place could lose spans, or leave the port open. */
export function resolveServeSettings(
  flags: Partial<Record<Flag, string>>,
  env: Environment = process.env,
): { settings: ServeSettings; problems: readonly string[] } {
  const source = new ServeSource(flags, env);
  const listen = source.address('listen');
  const grpcOff = source.given('grpc-listen') === 'off';
  // Whoever moves the HTTP port usually has a Collector or Jaeger on both standard ones.
  const grpcListen = grpcOff ? undefined : (source.address('grpc-listen') ?? (listen ? undefined : GRPC_DEFAULT));
  const settings = {
    listen: listen ?? HTTP_DEFAULT,
    grpcListen,
    tls: source.keyPair('tls-cert-file', 'tls-key-file'),
    token: source.secret('BEARER_TOKEN', undefined),
    forward: readForward(source, listen ?? HTTP_DEFAULT),
    stateDir: flags['state-dir'],
    spoolMaxBytes: Math.floor(readSpoolMib(source) * 2 ** 20),
  };
  return { settings, problems: source.problems };
}

function readForward(source: ServeSource, listen: Address): ForwardSettings | undefined {
  const base = readUrl(source, 'forward', listen);
  if (base?.search) return source.refuse('forward', `holds a query. ${USE_HEADERS} Or use --forward-traces.`);
  const root = base && base.origin + base.pathname.replace(/\/+$/, '').replace(/\/v1\/traces$/, '');
  const traces = readUrl(source, 'forward-traces', listen) ?? (root && new URL(`${root}/v1/traces`));
  if (!traces) return undefined;
  const ca = source.file('forward-ca-file');
  if (ca && !ca.includes('-----BEGIN '))
    source.refuse('forward-ca-file', 'names a file that holds no PEM certificate.');
  return {
    urls: root ? { traces, metrics: new URL(`${root}/v1/metrics`), logs: new URL(`${root}/v1/logs`) } : { traces },
    headers: readHeaders(source),
    tls: { ca, ...source.keyPair('forward-cert-file', 'forward-key-file') },
  };
}

/** A URL may hold a secret, so a bad one is never quoted. */
function readUrl(source: ServeSource, flag: Flag, listen: Address): URL | undefined {
  const text = source.given(flag);
  if (text === undefined) return undefined;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    return source.refuse(flag, 'is not a URL that starts with http:// or https://.');
  }
  if (url.username || url.password) return source.refuse(flag, `holds a login. ${USE_HEADERS}`);
  const { host, port } = endpointOf(url);
  const local = [LOOPBACK, 'localhost', '0.0.0.0', '::'];
  const sameHost = host === listen.host || (local.includes(host) && local.includes(listen.host));
  if (!sameHost || port !== listen.port) return url;
  return source.refuse(flag, 'is the address that this server listens on. Move it with --listen.');
}

function readSpoolMib(source: ServeSource): number {
  const text = source.given('spool-max-mib') ?? String(SPOOL_MAX_MIB);
  const mib = Number(text);
  if (mib >= 0 && Number.isFinite(mib)) return mib;
  return source.refuse('spool-max-mib', `is "${printable(text, 40)}". Write a number of MiB, such as 4096.`) ?? 0;
}

/** The syntax of `OTEL_EXPORTER_OTLP_HEADERS`. A new line separates too, which suits a file. */
function readHeaders(source: ServeSource): Record<string, string> {
  const entries = source.secret('FORWARD_HEADERS', undefined)?.split(/[,\n]/) ?? [];
  const headers: Record<string, string> = {};
  for (const [index, entry] of entries.filter((text) => text.trim()).entries()) {
    const reject = (problem: string) =>
      source.problems.push(`Entry ${index + 1} of FALLBACK_ALERT_FORWARD_HEADERS ${problem}`);
    const [, key = '', encoded = ''] = /^(.*?)=(.*)$/s.exec(entry) ?? [];
    const name = key.trim().toLowerCase();
    try {
      const value = decodeURIComponent(encoded.trim());
      validateHeaderName(name);
      validateHeaderValue(name, value);
      if (OWN_HEADERS.test(name)) reject(`sets ${name}, which cannot be changed.`);
      headers[name] = value;
    } catch {
      reject('is not name=value. Write a comma in a value as %2C, and a percent sign as %25.');
    }
  }
  return headers;
}

class ServeSource extends SettingSource {
  readonly #flags: Partial<Record<Flag, string>>;

  constructor(flags: Partial<Record<Flag, string>>, env: Environment) {
    super(env);
    this.#flags = flags;
  }

  given(flag: Flag): string | undefined {
    return this.text(variableOf(flag), this.#flags[flag]);
  }

  refuse(flag: Flag, problem: string): undefined {
    this.problems.push(`--${flag} (or FALLBACK_ALERT_${variableOf(flag)}) ${problem}`);
    return undefined;
  }

  /** With no host it is loopback, where other servers take `:PORT` to mean every interface. */
  address(flag: Flag): Address | undefined {
    const text = this.given(flag);
    if (text === undefined) return undefined;
    const [, ipv6, name, port] = /^(?:(?:\[([\da-f:.]+)\]|([\w.-]*)):)?(\d{1,5})$/i.exec(text) ?? [];
    if (Number(port) <= 65_535) return { host: ipv6 ?? (name || LOOPBACK), port: Number(port) };
    return this.refuse(flag, `is "${printable(text, 60)}". Write HOST:PORT, such as 127.0.0.1:4318 or [::1]:4318.`);
  }

  file(flag: Flag): Buffer | undefined {
    const path = this.given(flag);
    try {
      return path === undefined ? undefined : readFileSync(path);
    } catch (error) {
      return this.refuse(flag, `names a file that cannot be read (${(error as NodeJS.ErrnoException).code}).`);
    }
  }

  keyPair(certFlag: Flag, keyFlag: Flag): KeyPair | undefined {
    if (this.given(certFlag) && !this.given(keyFlag)) return this.refuse(certFlag, `needs --${keyFlag} too.`);
    if (this.given(keyFlag) && !this.given(certFlag)) return this.refuse(keyFlag, `needs --${certFlag} too.`);
    const [cert, key] = [this.file(certFlag), this.file(keyFlag)];
    if (!cert || !key) return undefined;
    try {
      createSecureContext({ cert, key });
      return { cert, key };
    } catch (error) {
      return this.refuse(certFlag, `and its key are not a usable PEM pair: ${messageOf(error)}.`);
    }
  }
}

function variableOf(flag: Flag): string {
  return flag.toUpperCase().replaceAll('-', '_');
}
