import { describe, expect, it } from 'vitest';
import { resolveServeSettings } from '../../src/collector/settings.ts';
import { makeCertificate } from '../support/certificate.ts';

function settingsOf(flags, env = {}) {
  const { settings, problems } = resolveServeSettings(flags, env);
  expect(problems).toEqual([]);
  return settings;
}

describe('resolveServeSettings', () => {
  it('listens on loopback, on the standard ports, and forwards nowhere', () => {
    expect(settingsOf({})).toEqual({
      listen: { host: '127.0.0.1', port: 4318 },
      grpcListen: { host: '127.0.0.1', port: 4317 },
      spoolMaxBytes: 2 ** 30,
    });
  });

  it.each([
    ['0.0.0.0:80', '0.0.0.0', 80],
    ['[::1]:0', '::1', 0],
    [':9000', '127.0.0.1', 9000],
    [' 9000 ', '127.0.0.1', 9000],
  ])('reads the address %j', (listen, host, port) => {
    expect(settingsOf({ listen }).listen).toEqual({ host, port });
  });

  it('leaves gRPC off when told to, or when only the HTTP address is given', () => {
    expect(settingsOf({ 'grpc-listen': 'off' }).grpcListen).toBeUndefined();
    expect(settingsOf({ listen: '9000' }).grpcListen).toBeUndefined();
  });

  it('prefers a flag to its variable', () => {
    const { listen, grpcListen } = settingsOf(
      { listen: '1' },
      { FALLBACK_ALERT_LISTEN: '2', FALLBACK_ALERT_GRPC_LISTEN: '3' },
    );
    expect([listen.port, grpcListen.port]).toEqual([1, 3]);
  });

  it.each(['https://backend.test/otlp', 'https://backend.test/otlp/', 'https://backend.test/otlp/v1/traces'])(
    'finds the base URL in %s',
    (forward) => expect(settingsOf({ forward }).forward.urls.logs.href).toBe('https://backend.test/otlp/v1/logs'),
  );

  it('reads headers as OTEL_EXPORTER_OTLP_HEADERS has them', () => {
    const env = { FALLBACK_ALERT_FORWARD_HEADERS: 'Authorization=Basic%20YQ==, x-team = a%2Cb\nx-more=1,' };
    expect(settingsOf({ forward: 'https://backend.test' }, env).forward.headers).toEqual({
      authorization: 'Basic YQ==',
      'x-team': 'a,b',
      'x-more': '1',
    });
  });

  it.each([
    [{ 'spool-max-mib': '0.5' }, {}, 2 ** 19],
    [{}, { FALLBACK_ALERT_SPOOL_MAX_MIB: '0' }, 0],
  ])("reads the spool's limit from %j %j", (flags, env, bytes) =>
    expect(settingsOf(flags, env).spoolMaxBytes).toBe(bytes),
  );

  const forward = 'https://backend.test';
  it.each([
    [{ listen: 'localhost' }, {}, 'Write HOST:PORT'],
    [{ 'grpc-listen': ':70000' }, {}, 'FALLBACK_ALERT_GRPC_LISTEN'],
    [{ forward: 'jaeger:4318' }, {}, 'http://'],
    [{ forward: 'https://me:hunter2@backend.test' }, {}, 'FALLBACK_ALERT_FORWARD_HEADERS'],
    [{ forward: 'https://backend.test?key=hunter2' }, {}, 'holds a query'],
    [{ 'forward-traces': 'https://me:hunter2@backend.test' }, {}, 'FALLBACK_ALERT_FORWARD_TRACES) holds a login'],
    [{ 'forward-traces': 'http://localhost:4318/hunter2' }, {}, 'that this server listens on'],
    [{ forward: 'http://localhost:4318' }, {}, 'that this server listens on'],
    [{ forward }, { FALLBACK_ALERT_FORWARD_HEADERS: 'a=b,hunter2' }, 'Entry 2'],
    [{ forward }, { FALLBACK_ALERT_FORWARD_HEADERS: 'a=hunter2%0D%0Ab: c' }, 'Entry 1'],
    [{ forward }, { FALLBACK_ALERT_FORWARD_HEADERS: 'Content-Length=1' }, 'cannot be changed'],
    [{ forward, 'forward-ca-file': 'package.json' }, {}, 'no PEM certificate'],
    [{ 'state-dir': 'state', 'spool-max-mib': '1GB' }, {}, 'a number of MiB'],
    [{ 'tls-cert-file': 'cert.pem' }, {}, 'needs --tls-key-file'],
    [{}, { FALLBACK_ALERT_BEARER_TOKEN_FILE: 'hunter2' }, 'cannot be read (ENOENT)'],
  ])('names the problem with %j %j, and no secret', (flags, env, problem) => {
    const { problems } = resolveServeSettings(flags, env);
    expect(problems).toEqual([expect.stringContaining(problem)]);
    expect(problems[0]).not.toContain('hunter2');
  });

  it("refuses a key that is not the certificate's", () => {
    const flags = { 'tls-cert-file': makeCertificate('a').certFile, 'tls-key-file': makeCertificate('b').keyFile };
    expect(resolveServeSettings(flags, {}).problems).toEqual([expect.stringContaining('not a usable PEM pair')]);
  });
});
