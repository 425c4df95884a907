import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Pool } from '../../src/collector/pool.ts';

/** A pool, and a server that holds its answers back until `release`. */
async function start() {
  const held = [];
  const seen = { connections: 0, released: false };
  const server = createServer((_, response) => (seen.released ? response.end('ok') : held.push(response)));
  server.on('connection', () => seen.connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const pool = new Pool(new URL(`http://127.0.0.1:${port}`), {});
  onTestFinished(() => {
    pool.destroy();
    server.close();
  });
  return {
    ...{ pool, server, port, held, seen },
    post: (signal = new AbortController().signal) =>
      pool.post({ path: '/', headers: {}, body: Buffer.from('spans'), signal }).then(text, ({ message }) => message),
    release() {
      seen.released = true;
      for (const response of held) response.end('ok');
    },
  };
}

const times = (count, run) => Promise.all(Array.from({ length: count }, () => run()));

test('a burst shares 128 connections, and a request that waits for one can be aborted', async () => {
  const { post, held, seen, release } = await start();
  const answers = times(160, post);
  await vi.waitFor(() => expect(held).toHaveLength(128), 20_000);
  const abort = new AbortController();
  const aborted = post(abort.signal);
  abort.abort(new Error('too late'));
  expect(await aborted).toBe('too late');
  release();
  expect([new Set(await answers), seen.connections]).toEqual([new Set(['ok']), 128]);
});

test('connections that fail take up no room', async () => {
  const { post, server, port, release } = await start();
  await once(server.close(), 'close');
  expect(await times(130, post)).toEqual(Array(130).fill(expect.stringContaining('ECONNREFUSED')));
  await once(server.listen(port, '127.0.0.1'), 'listening');
  release();
  expect(await post()).toBe('ok');
});

test('destroying it fails the requests under way, and all later ones', async () => {
  const { pool, post, held } = await start();
  const sent = post();
  await vi.waitFor(() => expect(held).toHaveLength(1), 20_000);
  const connecting = post();
  pool.destroy();
  expect(await Promise.all([sent, connecting, post()])).toEqual([
    'socket hang up',
    'the stage is shutting down',
    'the stage is shutting down',
  ]);
});
