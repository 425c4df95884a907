import { expect, test } from 'vitest';
import { proxyFor } from '../../../src/common/http/proxy.ts';

test.each([
  ['10.0.0.0/8', 'http://10.20.30.40:9093', true],
  ['10.0.0.0/8', 'http://11.0.0.1', false],
  ['172.16.0.0/12', 'http://172.31.255.255', true],
  ['172.16.0.0/12', 'http://172.32.0.0', false],
  ['192.168.1.77/24', 'http://192.168.1.5', true],
  ['0.0.0.0/0', 'http://example.test', false],
  ['fd00::/8', 'http://[fd12:3456::1]:80', true],
  ['[fd00::]/8', 'http://[fd12::1]', true],
  ['fd00::/8', 'http://[fe80::1]', false],
  ['::/0', 'http://10.0.0.1', false],
  ['10.0.0.0/33,10.0.0.0/,10.0.0.0/x', 'http://10.0.0.0', false],
  ['fd00:0:0:0:0:0:0:1', 'http://[fd00::1]:9', true],
  ['[fd00::1]:9', 'http://[fd00::1]:9', true],
  ['[fd00::1]:9', 'http://[fd00::1]:10', false],
  ['10.0.0.1', 'http://10.0.0.1', true],
  ['10.0.0.1', 'http://10.0.0.10', false],
  ['Example.TEST', 'https://api.example.test', true],
  ['.example.test', 'https://example.test.', true],
  ['*.example.test', 'https://api.example.test', true],
  ['example.test', 'https://badexample.test', false],
  ['example.test:443', 'https://example.test', true],
  ['example.test:443', 'http://example.test', false],
  [' a.test , b.test\nc.test,', 'http://c.test', true],
  ['a.test,*', 'http://b.test', true],
  [',.,', 'http://b.test.', false],
])('NO_PROXY=%j exempts %s: %s', (NO_PROXY, url, exempt) => {
  expect(proxyFor(new URL(url), { HTTP_PROXY: 'http://proxy', NO_PROXY }) === undefined).toBe(exempt);
});

test.each([
  ['https://a.test', { HTTPS_PROXY: 'http://secure', HTTP_PROXY: 'http://plain' }, 'secure'],
  ['http://a.test', { HTTPS_PROXY: 'http://secure', HTTP_PROXY: 'http://plain' }, 'plain'],
  ['http://a.test', { HTTPS_PROXY: 'not a URL' }, undefined],
  ['https://a.test', { HTTP_PROXY: 'http://plain', ALL_PROXY: 'socks5://all' }, 'plain'],
  ['https://a.test', { https_proxy: 'http://lower', HTTPS_PROXY: 'http://upper' }, 'lower'],
  ['https://a.test', { https_proxy: '', HTTPS_PROXY: 'http://upper' }, undefined],
  ['https://a.test', { all_proxy: 'socks5h://all' }, 'all'],
  ['http://jaeger:4318', { ALL_PROXY: 'socks5://all' }, 'all'],
  ['http://jaeger:4318', { ALL_PROXY: 'socks5://all', no_proxy: 'jaeger' }, undefined],
  ['http://a.test', { HTTP_PROXY: 'proxy:3128' }, 'proxy:3128'],
  ['https://a.test', { HTTPS_PROXY: 'me:pass@10.0.0.1:3128' }, '10.0.0.1:3128'],
  ['http://localhost.example.test', { HTTP_PROXY: 'proxy' }, 'proxy'],
])('%s with %j goes through %s', (url, env, host) => {
  expect(proxyFor(new URL(url), env)?.host).toBe(host);
});

test.each(['localhost', 'app.localhost.', '127.0.0.1', '127.1.2.3', '0.0.0.0', '[::1]', '[::]', '[::ffff:127.0.0.1]'])(
  '%s is loopback, whatever the proxy setting is',
  (host) => expect(proxyFor(new URL(`http://${host}:9093`), { ALL_PROXY: 'not a URL' })).toBeUndefined(),
);

test.each([
  ['hush hush', 'HTTPS_PROXY is not a URL such as http://proxy:3128'],
  ['me:hush', 'HTTPS_PROXY is not a URL such as http://proxy:3128'],
  ['ftp://me:hush@proxy', 'HTTPS_PROXY must start with http://, https://, socks5:// or socks4://'],
])('the setting "%s" is named, but not quoted', (HTTPS_PROXY, message) => {
  expect(() => proxyFor(new URL('https://a.test'), { HTTPS_PROXY })).toThrow(new Error(message));
});
