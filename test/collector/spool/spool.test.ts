import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { ANTHROPIC, attributesOf, encode, failoverTurn, OPENAI, request, span, turn } from '../../support/otlp.mjs';
import { makeStateDir, startTestServer } from '../../support/server.ts';
import { startUpstream } from '../../support/upstream.ts';
import format1 from './format-1.json' with { type: 'json' };

const PATIENCE = { timeout: 20_000, interval: 10 };
const named = (name, attributes = {}) => request([span({ name, attributes })]);
const names = (upstream) => upstream.spans().map(({ name }) => name);

async function start({ stateDir = makeStateDir(), flags = {}, env = {} } = {}) {
  const server = await startTestServer({ flags: { 'state-dir': stateDir, ...flags }, env });
  const folder = join(stateDir, 'spool');
  return {
    ...server,
    stateDir,
    folder,
    files: () => readdirSync(folder).map((name) => join(folder, name)),
    emptied: () => vi.waitUntil(async () => (await server.metric('spool_requests')) === 0, PATIENCE),
  };
}

async function startInOutage(options = {}) {
  const server = await start(options);
  await server.upstream.stop();
  return server;
}

/** A state folder as an earlier process left it. */
function folderWith(files: Record<string, Buffer>) {
  const stateDir = makeStateDir();
  mkdirSync(join(stateDir, 'spool'));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(stateDir, 'spool', name), content);
  return stateDir;
}

describe('while the upstream is well', () => {
  it('writes nothing, and passes on its answers', async () => {
    const { post, upstream, files } = await start();
    const partial = encode({ partialSuccess: { rejectedSpans: 1 } }, 'Response');
    upstream.answerNext({ body: partial }, { status: 400 }, { status: 413 });
    expect((await post(named('a'))).body).toEqual(partial);
    expect([(await post(named('b'))).status, (await post(named('c'))).status, files()]).toEqual([400, 413, []]);
  });
});

describe('while the upstream is down', () => {
  it('accepts and judges every request, and later forwards them in order with their annotations', async () => {
    const { post, call, upstream, findings, metric, emptied, files } = await startInOutage();
    const turns = Array.from({ length: 3 }, () => failoverTurn());
    const json = { 'content-type': 'application/json', 'content-encoding': 'gzip' };
    expect((await post(request(turns[0]))).status).toBe(200);
    expect(String((await post(gzipSync(JSON.stringify(request(turns[1]))), json)).body)).toBe('{}');
    expect(await call(request(turns[2]))).toEqual(Buffer.alloc(0));
    expect([findings.length, await metric('spool_requests'), await metric('spool_bytes')]).toEqual([3, 3, 3 * 4096]);

    await upstream.restart();
    await post(named('last'));
    await emptied();
    const spans = upstream.spans();
    expect(spans.slice(0, -1).map(({ spanId }) => spanId)).toEqual(turns.flat().map(({ spanId }) => spanId));
    expect(spans.filter((one) => attributesOf(one)['fallback.kind'] === 'failover')).toHaveLength(3);
    expect([files(), await metric('spool_removed_total{signal="traces",result="sent"}')]).toEqual([[], 4]);
  });

  it('catches up with clients that never pause, and then stops writing', async () => {
    const { post, upstream, metric } = await startInOutage();
    let [sending, acknowledged] = [true, 0];
    const clients = Array.from({ length: 8 }, async () => {
      while (sending) if ((await post(named('a'))).status === 200) acknowledged++;
    });
    await vi.waitUntil(() => acknowledged > 20, PATIENCE);
    await upstream.restart();
    await vi.waitUntil(async () => (await metric('spool_requests')) === 0, PATIENCE).finally(() => (sending = false));
    await Promise.all(clients);
    expect(upstream.spans()).toHaveLength(acknowledged);
  });

  it.each([401, 403, 404, 429, 500])('takes %i for an outage too', async (status) => {
    const { post, upstream, emptied } = await start();
    upstream.answerNext({ status });
    expect((await post(named('a'))).status).toBe(200);
    await emptied();
    expect(names(upstream)).toEqual(['a']);
  });

  it('does not keep a client waiting for a silent upstream, nor send it a second copy', async () => {
    const { post, upstream, emptied } = await start();
    let release;
    upstream.answerNext({ after: new Promise((resolve) => (release = resolve)) });
    expect([(await post(named('a'))).status, (await post(named('b'))).status]).toEqual([200, 200]);
    release();
    await emptied();
    expect(names(upstream)).toEqual(['a', 'b']);
  });

  it('does not hold traces up behind logs', async () => {
    const { post, upstream } = await start();
    upstream.answerNext({ status: 503, headers: { 'retry-after': '60' } });
    await post(Buffer.from('opaque'), { path: '/v1/logs' });
    await post(named('a'));
    expect(names(upstream)).toEqual(['a']);
  });

  it('keeps spans and markers over a restart', async () => {
    const first = await startInOutage();
    const calls = turn('s1', [
      [OPENAI, 429],
      [ANTHROPIC, 529],
    ]);
    await first.post(request(calls.slice(0, -1)));
    await first.post(request(calls.slice(-1)));
    await first.close();
    expect(first.warnings.at(-1)).toMatch(/forwarded after the next start: 3\.$/);

    const { post, upstream, emptied } = await start({ stateDir: first.stateDir });
    await post(named('later'));
    await emptied();
    expect(names(upstream)).toEqual([...calls.map(({ name }) => name), 'fallback.marker', 'later']);
  });

  it('writes files for their owner alone, with no header in them', async () => {
    const env = { FALLBACK_ALERT_FORWARD_HEADERS: 'x-key=hush-upstream', FALLBACK_ALERT_BEARER_TOKEN: 'hush-client' };
    const { post, folder, files } = await startInOutage({ env, stateDir: folderWith({}) });
    await post(named('a', { prompt: 'a prompt' }), { authorization: 'Bearer hush-client' });
    expect([folder, ...files()].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
    expect(readFileSync(files()[0], 'latin1')).toContain('a prompt');
    expect(readFileSync(files()[0], 'latin1')).not.toContain('hush');
  });

  it('tells clients to retry once it is full, and keeps half of its room for traces', async () => {
    const { post, upstream, warnings, emptied } = await startInOutage({ flags: { 'spool-max-mib': '1' } });
    const large = named('large', { prompt: 'x'.repeat(400_000) });
    const replies = [];
    for (const path of ['/v1/logs', '/v1/logs', '/v1/traces', '/v1/traces']) replies.push(await post(large, { path }));
    expect(replies.map(({ status }) => status)).toEqual([200, 503, 200, 503]);
    expect(replies[3].headers.get('retry-after')).toBe('5');
    expect(warnings.filter((line) => line.includes('--spool-max-mib'))).toHaveLength(1);

    await upstream.restart();
    await emptied();
    expect((await post(large)).status).toBe(200);
  });

  it('acknowledges nothing that it could not write, warns once, and writes again when it can', async () => {
    const { post, upstream, folder, warnings, emptied } = await startInOutage();
    rmSync(folder, { recursive: true });
    writeFileSync(folder, 'in the way');
    expect([(await post(named('a'))).status, (await post(named('b'))).status]).toEqual([503, 503]);
    expect(warnings.filter((line) => line.includes('Cannot write to the spool'))).toHaveLength(1);

    rmSync(folder);
    expect((await post(named('c'))).status).toBe(200);
    await upstream.restart();
    await emptied();
    expect(names(upstream)).toEqual(['c']);
  });

  it('refuses while another server has the folder, and takes its spool over when that ends', async () => {
    const first = await startInOutage();
    await first.post(named('left'));
    const { post, warnings, upstream, emptied } = await startInOutage({ stateDir: first.stateDir });
    expect((await post(named('refused'))).status).toBe(503);
    expect(warnings[0]).toContain('in use');

    await first.close();
    await vi.waitUntil(async () => (await post(named('kept'))).status === 200, PATIENCE);
    await upstream.restart();
    await emptied();
    expect(names(upstream)).toEqual(['left', 'kept']);
  });
});

describe('what an earlier process left', () => {
  async function leave(count, attributes = {}) {
    const first = await startInOutage();
    for (let index = 0; index < count; index++) await first.post(named(`left ${index}`, attributes));
    await first.close();
    return first.stateDir;
  }

  /** A start at which the upstream refuses all that waits. */
  async function startRefusing(stateDir, count, flags = {}) {
    const upstream = await startUpstream();
    onTestFinished(upstream.stop);
    upstream.answerNext(...Array(count).fill({ status: 400 }));
    const server = await start({ stateDir, flags: { ...flags, forward: upstream.url } });
    await vi.waitUntil(async () => (await server.metric('spool_set_aside')) === count, PATIENCE);
    return { ...server, upstream };
  }

  it('is set aside if the upstream refuses it, holds nothing up, and is sent at the next start', async () => {
    const stateDir = await leave(3);
    const broken = await startRefusing(stateDir, 3);
    await broken.post(named('new'));
    expect([names(broken.upstream), await broken.metric('spool_bytes')]).toEqual([['new'], 3 * 4096]);
    await broken.close();

    const { upstream, emptied, files } = await start({ stateDir });
    await emptied();
    expect([names(upstream), files()]).toEqual([['left 0', 'left 1', 'left 2'], []]);
  });

  it('gives its room to new requests only once it has been refused after two starts', async () => {
    const prompt = { prompt: 'x'.repeat(400_000) };
    const stateDir = await leave(2, prompt);
    const outcomes = [];
    for (let starts = 0; starts < 2; starts++) {
      const { post, upstream, metric, close } = await startRefusing(stateDir, 2, { 'spool-max-mib': '1' });
      await upstream.stop();
      outcomes.push([(await post(named('new', prompt))).status, await metric('spool_set_aside')]);
      await close();
    }
    expect(outcomes).toEqual([
      [503, 2],
      [200, 1],
    ]);
    expect(readdirSync(join(stateDir, 'spool'))).toEqual([
      '0000000000000002.traces.refused',
      '0000000000000003.traces',
    ]);
  });

  it('is sent although the limit is now 0, and nothing new is written', async () => {
    const { post, upstream, emptied, files } = await start({
      stateDir: await leave(2),
      flags: { 'spool-max-mib': '0' },
    });
    await emptied();
    upstream.answerNext({ status: 503 });
    expect([names(upstream), (await post(named('new'))).status, files()]).toEqual([['left 0', 'left 1'], 503, []]);
  });

  it('is kept, with a warning, by a stage that forwards nowhere', async () => {
    const { warnings, files } = await start({ stateDir: await leave(2), flags: { forward: undefined } });
    expect([warnings, files().length]).toEqual([[expect.stringMatching(/spool: 2\. To send them/)], 2]);
  });
});

describe('the files', () => {
  const stored = Object.fromEntries(format1.map(({ name, file }) => [name, Buffer.from(file, 'base64')]));
  const good = stored['0000000000000007.traces'];

  it('of format 1 are forwarded byte for byte', async () => {
    const { upstream, emptied } = await start({ stateDir: folderWith(stored) });
    await emptied();
    const sent = upstream.requests.map(({ path, headers, body }) => ({
      path,
      type: headers['content-type'],
      encoding: headers['content-encoding'],
      body: body.toString('base64'),
    }));
    expect(sent.toSorted((a, b) => a.path.localeCompare(b.path))).toEqual(format1.map((one) => one.request));
  });

  it.each([
    ['is empty', Buffer.alloc(0)],
    ['is torn', good.subarray(0, -1)],
    ['is all zeros', Buffer.alloc(good.length)],
    ['has one letter changed', Buffer.from(good.toString('latin1').replace('support', 'suppOrt'), 'latin1')],
  ])('are sent on past one that %s, which is set aside', async (_, bad) => {
    const stateDir = folderWith({ '0000000000000001.traces': bad, '0000000000000002.traces': good });
    const { upstream, emptied, folder, warnings, metric } = await start({ stateDir });
    await emptied();
    expect([upstream.requests.length, readdirSync(folder)]).toEqual([1, ['0000000000000001.traces.corrupt']]);
    expect(warnings).toEqual([expect.stringContaining('set aside')]);
    expect(await metric('spool_removed_total{signal="traces",result="unreadable"}')).toBe(1);
  });

  it('that are set aside number ten at most', async () => {
    const bad = Array.from({ length: 12 }, (_, index) => [`00000000000000${10 + index}.traces`, Buffer.from('bad')]);
    const { emptied, folder } = await start({ stateDir: folderWith(Object.fromEntries(bad)) });
    await emptied();
    await vi.waitFor(() => expect(readdirSync(folder)).toEqual(bad.slice(2).map(([name]) => `${name}.corrupt`)));
  });

  it("of a later release, and other people's, are left alone, and an unfinished write is cleared", async () => {
    const left = { '0000000000000001.traces': Buffer.from('fallback-alert-spool 2 anything'), 'notes.txt': good };
    const stateDir = folderWith({ ...left, '0000000000000002.traces.tmp': good });
    const { upstream, emptied, folder, warnings } = await start({ stateDir });
    await emptied();
    expect([upstream.requests, readdirSync(folder)]).toEqual([[], Object.keys(left)]);
    expect(warnings).toEqual([expect.stringContaining('a later release')]);
  });
});
