// The samples are what the real Python SDK and Collector wrote in test/interop/trace-files.test.ts.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import zlib, { gzipSync } from 'node:zlib';
import { afterAll, describe, expect, it } from 'vitest';
import { encode } from '../../support/otlp.mjs';
import { read } from '../../support/trace-files.ts';

const folder = mkdtempSync(join(tmpdir(), 'scan-file-'));
afterAll(() => rmSync(folder, { recursive: true }));

function readContent(content) {
  writeFileSync(join(folder, 'file'), content);
  return read(join(folder, 'file'));
}

const sample = (name) => readFileSync(`test/cli/scan/samples/${name}`);
const pretty = (value) => JSON.stringify(value, null, 2);
const utf16 = (text) => Buffer.from(text, 'utf16le');
const linesOf = (text) => text.trimEnd().split('\n');
const eachLine = (change) => (text) => linesOf(text).map(change).join('\n');
const time = (index) => new Date(1_798_000_000_000 + 377 * index).toISOString().replace(/0*Z/, 'Z');

const otlp = readFileSync('test/corpus/traces/otel-openai/recovery.jsonl', 'utf8');
const requests = linesOf(otlp).map((line) => JSON.parse(line));
const oneRequest = { resourceSpans: requests.flatMap(({ resourceSpans }) => resourceSpans) };
const python = sample('python-console.txt').toString();

describe.each([
  ['OTLP/JSON', otlp],
  ["Python's console", python],
  ["Tempo's download", pretty({ batches: oneRequest.resourceSpans })],
])('%s, as people save it', async (_, text) => {
  const clean = await readContent(text);

  it('has its spans, and no problem', () => {
    expect(clean).toMatchObject({ spans: { length: 7 }, problems: [] });
  });

  it.each([
    ['a byte-order mark and CRLF', (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`],
    ["the doubled CR of Python's exporter on Windows", (text) => text.replaceAll('\n', '\r\r\n')],
    ['CR alone', (text) => text.replaceAll('\n', '\r')],
    ['UTF-16 from PowerShell', (text) => utf16(`\ufeff${text}`)],
    ['big-endian UTF-16 with no mark', (text) => utf16(text).swap16()],
    ['a blank first line', (text) => `\n${text}`],
    ['the zeros that log rotation leaves', (text) => '\0'.repeat(5000) + text],
    ['gzip', (text) => gzipSync(text)],
    ['gzip in many members', (text) => Buffer.concat(linesOf(text).map((line) => gzipSync(`${line}\n`)))],
    ['gzip with padding after it', (text) => Buffer.concat([gzipSync(text), Buffer.alloc(200_000)])],
    ["Compose's prefix", eachLine((line) => `bot-1  | ${line}`)],
    ["Compose's colours", eachLine((line) => `\x1b[36mbot-1  | \x1b[0m${line}`)],
    ["kubectl's prefix and times", eachLine((line, index) => `[pod/bot-5d9/app] ${time(index)} ${line}`)],
    ["journald's prefix", eachLine((line, index) => `Mar 01 ${time(index).slice(11, 19)} vm python[81]: ${line}`)],
    ["a logger's prefix on the first line alone", eachLine((line) => line.replace(/^\{/, 'INFO:root:{'))],
    ['both kinds of prefix', eachLine((line, index) => `web.1 | ${line.replace(/^\{/, `${time(index)} INFO {`)}`)],
    ["Docker's wrapping", eachLine((line) => JSON.stringify({ log: `${line}\n`, stream: 'stdout' }))],
    ...[
      'INFO:     127.0.0.1:5 - "POST /chat HTTP/1.1" 200 OK',
      '[2026-03-01 10:00:00,123] retrying',
      '  File "agent.py", line 3, in <module>',
      "WARN body={'error': {'code': 429}} {}",
      'DEBUG request {"messages": [{"role": "us...',
      'DEBUG request {"messages": [1,',
      '{"level":"error","error":"timeout","data":[1],"batches":3}',
    ].map((other) => [`${other} after every line`, eachLine((line) => `${line}\n${other}`)]),
  ])('reads the same with %s', async (_, save) => {
    expect(await readContent(save(text))).toEqual(clean);
  });
});

describe('OTLP/JSON', () => {
  it.each([
    ['one pretty-printed document', pretty(oneRequest)],
    ['pretty-printed documents, run together', requests.map(pretty).join('')],
    ['an array of requests', pretty(requests)],
    ['logs and metrics among the traces', `{"resourceLogs":[]}\n${otlp}{"resourceMetrics":[]}\n{}`],
    ["a reply of Jaeger's v3 API", JSON.stringify({ result: oneRequest })],
    ["a reply of Tempo's v2 API", JSON.stringify({ trace: oneRequest, metrics: { inspectedBytes: '1' } })],
    [
      'one resource a line',
      oneRequest.resourceSpans.map((resource) => `INFO - ${JSON.stringify(resource)}\n`).join(''),
    ],
  ])('is read from %s', async (_, content) => {
    expect(await readContent(content)).toEqual(await readContent(otlp));
  });

  it("is read from a download from Jaeger's UI", async () => {
    expect(await read('test/otlp/jaeger-download.json')).toMatchObject({ spans: { length: 7 }, problems: [] });
  });

  it('loses only the line whose start is missing', async () => {
    const { spans } = await readContent(linesOf(otlp).slice(1).join('\n'));
    expect(await readContent(otlp.slice(100))).toEqual({ spans, problems: [':1: the start of the JSON is missing'] });
  });
});

describe("Python's console", async () => {
  const { spans } = await readContent(python);

  it('tells all that the span held', () => {
    expect(spans[2]).toMatchObject({
      name: 'chat gpt-4o',
      parentId: spans[4].spanId,
      service: 'café-bot',
      environment: 'staging',
      scope: '',
      status: 'error',
      statusMessage: expect.stringContaining('Rate limit reached'),
      attributes: { 'gen_ai.request.temperature': 0.2, 'gen_ai.request.stream': false },
      exception: { type: expect.stringContaining('RateLimitError') },
    });
    expect(spans[3].attributes['gen_ai.response.finish_reasons']).toEqual(['stop']);
    expect(spans[4]).toMatchObject({ isLocalRoot: true, attributes: { score: 'NaN' } });
  });

  it('keeps apart two replicas whose lines alternate', async () => {
    const both = linesOf(python).flatMap((line, index) => [1, 10].map((n) => `bot-${n} | ${time(index)} ${line}`));
    expect(await readContent(both.join('\n'))).toEqual({ spans: spans.flatMap((one) => [one, one]), problems: [] });
  });

  it.each(['', 'bot-1 | '])('loses only the span in which the process died, after the prefix "%s"', async (prefix) => {
    const lines = linesOf(python).map((line) => prefix + line);
    const [start, end] = [lines.indexOf(`${prefix}{`), lines.indexOf(`${prefix}}`)];
    for (let cut = start + 2; cut <= end; cut++) {
      expect(await readContent([...lines.slice(0, cut), ...lines.slice(end + 1)].join('\n'))).toEqual({
        spans: spans.slice(1),
        problems: [`:${start + 1}: the JSON is cut off`],
      });
    }
  });

  it('keeps the spans before a cut-off tail, and after a cut-off head', async () => {
    expect(await readContent(python.slice(0, -200))).toEqual({
      spans: spans.slice(0, -1),
      problems: [expect.stringContaining('cut off')],
    });
    expect(await readContent(linesOf(python).slice(3).join('\n'))).toEqual({
      spans: spans.slice(1),
      problems: [expect.stringContaining('the start of the JSON is missing')],
    });
  });

  it('keeps the spans before the place where gzip is cut off', async () => {
    const cut = await readContent(gzipSync(python).subarray(0, -20));
    expect(cut).toEqual({ spans: spans.slice(0, -1), problems: [': the gzip data is cut off'] });
  });
});

describe('protobuf', async () => {
  const file = sample('collector.binpb');
  const clean = await readContent(file);
  const framed = (body) => Buffer.concat([Buffer.from(body.length.toString(16).padStart(8, '0'), 'hex'), body]);

  it("is read from a Collector's file, which holds logs and metrics too", async () => {
    const ids = ({ spans }) => spans.map(({ spanId }) => spanId);
    expect(ids(clean)).toEqual(ids(await readContent(python)));
    expect(clean.problems).toEqual([]);
  });

  it.each([
    ['gzip', gzipSync(file)],
    ['a line end after it', Buffer.concat([file, Buffer.from('\r\n')])],
  ])('reads the same with %s', async (_, content) => {
    expect(await readContent(content)).toEqual(clean);
  });

  it('is read from the bodies of requests, with nothing between them', async () => {
    const ids = ({ spans, problems }) => [spans.map(({ spanId }) => spanId), problems];
    expect(ids(await readContent(Buffer.concat(requests.map((one) => encode(one)))))).toEqual(
      ids(await readContent(otlp)),
    );
  });

  it('reads requests that lie across the chunks of a large file', async () => {
    const { spans, problems } = await readContent(Buffer.concat(Array(60).fill(file)));
    expect([spans.length, problems]).toEqual([60 * 7, []]);
  });

  it.each([1, 6, 200])('keeps the spans before a request that is cut off after %i bytes', async (length) => {
    expect(await readContent(Buffer.concat([file, file.subarray(0, length)]))).toEqual({
      spans: clean.spans,
      problems: [`: the export request at byte ${file.length} is cut off`],
    });
  });

  it('goes on after a damaged request, and stops where the lengths are lost', async () => {
    const damaged = framed(encode(requests[0]).subarray(0, 100));
    expect(await readContent(Buffer.concat([damaged, file, Buffer.from('other text'), file]))).toEqual({
      spans: clean.spans,
      problems: [
        expect.stringContaining('at byte 0: a field runs past the end'),
        expect.stringContaining(`no export request starts at byte ${104 + file.length}`),
      ],
    });
  });

  it("reads a Collector's zstd where Node can, and otherwise says what it takes", async () => {
    expect(await readContent(sample('collector-zstd.binpb'))).toEqual(
      zlib.zstdDecompressSync ? clean : { spans: [], problems: [expect.stringContaining('Node 22.15')] },
    );
  });
});

describe('bad input', () => {
  it('names a missing file and a directory', async () => {
    expect((await read(join(folder, 'absent'))).problems).toEqual([': no such file or directory']);
    expect((await read(folder)).problems).toEqual([expect.stringContaining('this is a directory')]);
  });

  it.each([
    ['zstd', Buffer.from('28b52ffd0400', 'hex'), 'this is a zstd file'],
    ['a picture', readFileSync('docs/jaeger.png'), 'a binary file'],
    ['damaged gzip', gzipSync(otlp).fill(0xff, 10, 30), 'the gzip data is damaged'],
    ['a web page', '\n<html>', ':2: expected a JSON object'],
    ['a log with no spans', 'starting\n{"level":"info"}\n'.repeat(100), ':2: this is neither OTLP/JSON'],
    ["Node's console exporter", "{\n  traceId: 'ab',\n  attributes: {}\n}", ":1: this is from Node's console"],
    ["Jaeger's error reply", '{"data":null,"errors":[{"code":404}]}', 'an error reply'],
    ["Zipkin's JSON", '[{"traceId":"1","id":"2"}]', 'Zipkin'],
    ["Langfuse's trace", '{"id":"t","observations":[{"id":"o","traceId":"t"}]}', 'an export from Langfuse'],
    ["Langfuse's observations", '[{"id":"o","traceId":"t","parentObservationId":null}]', 'an export from Langfuse'],
    ['a flat list of spans', '{"spans":[{"trace_id":"1","span_id":"2"}]}', 'a flat list of spans'],
    ["Tempo's search results", '{"traces":[{"traceID":"1"}]}', 'search results'],
    ['OTLP of the wrong shape', '{}\n{"resourceSpans":7}', ':2: "resourceSpans" is not an array'],
    ['a span with no time', '{"context":{"span_id":"0x1"},"start_time":"noon"}', 'start_time is not a time'],
  ])('names the cause for %s, once', async (_, content, cause) => {
    expect(await readContent(content)).toEqual({ spans: [], problems: [expect.stringContaining(cause)] });
  });

  it('reads a span that has no end time', async () => {
    const open = await readContent(python.replace(/"end_time": "[^"]*"/, '"end_time": null'));
    expect(open).toMatchObject({ spans: { length: 7 }, problems: [] });
  });

  it('never quotes the input, which may hold prompts', async () => {
    const { problems } = await readContent('{"resourceSpans": my diagnosis}\nmy diagnosis\n{"my diagnosis": 1');
    expect(problems).toHaveLength(2);
    expect(problems.join()).not.toContain('diagnosis');
  });

  it('gives up on a file in which one document after another is broken', async () => {
    const { problems } = await readContent('{"resourceSpans":7}\n'.repeat(1000));
    expect(problems).toHaveLength(5);
    expect(problems[4]).toContain('The rest of this file was not read');
  });
});
