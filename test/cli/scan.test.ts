import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, describe, expect, it } from 'vitest';
import { request, span } from '../support/otlp.mjs';
import { startTelegram } from '../support/telegram.ts';

const folder = mkdtempSync(join(tmpdir(), 'scan-'));
afterAll(() => rmSync(folder, { recursive: true }));

const corpus = (name: string) => readFileSync(`test/corpus/traces/${name}.jsonl`, 'utf8');
/** Three turns, one a line: healthy, a failover, the recovery. */
const sample = corpus('pydantic-ai/recovery');
const lines = sample.trimEnd().split('\n');
const requests = lines.map((line) => JSON.parse(line));

let files = 0;
function file(content: string | Buffer, name = `traces-${++files}.json`) {
  writeFileSync(join(folder, name), content);
  return name;
}

function start(args: string[], env = {}) {
  return spawn(process.execPath, [resolve('dist/cli.mjs'), 'scan', ...args], {
    cwd: folder,
    env: { ...process.env, ...env },
  });
}

async function scan(args: string[], { input = '' as string | Buffer, env = {} } = {}) {
  const child = start(args, env);
  child.stdin.on('error', () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { stdout, stderr, code };
}

async function scanJson(args: string[], options = {}) {
  const { stdout, ...rest } = await scan(['--json', ...args], options);
  const findings = stdout.split('\n').flatMap((line) => (line ? [JSON.parse(line)] : []));
  return { findings, ...rest };
}

const both = [{ kind: 'failover' }, { kind: 'recovery' }];
const clean = { findings: both, stderr: '', code: 0 };

describe('the report', () => {
  it('gives the incidents, then each finding, then what was seen', async () => {
    const { stdout, code } = await scan([file(sample)]);
    expect(stdout.replace(/\d{4}-\S+Z/g, 'TIME').replace(/[0-9a-f]{32}/g, 'ID')).toMatchInlineSnapshot(`
      "1 incident:

      TIME  py-pydantic-ai was on the fallback
        Lasted:       0 s, until TIME
        Primary:      openai/gpt-4o: rate_limit ×1
        Fallback:     anthropic/claude-sonnet-4-5: answered ×1
        Sessions:     1
        Tokens:       12 in, 3 out
        Cost:         about $0.000081, against $0.000060 on the primary
        Call time:    58 ms, against 42 ms
        Trace:        ID

      TIME  failover   openai/gpt-4o -> anthropic/claude-sonnet-4-5 (rate_limit)
        py-pydantic-ai, session session-1, trace ID
      TIME  recovery   anthropic/claude-sonnet-4-5 -> openai/gpt-4o
        py-pydantic-ai, session session-1, trace ID

      2 findings: 1 failover, 1 recovery.
      Read 7 spans: 4 model calls, 1 session.
      Dialects: pydantic-ai (4).
      "
    `);
    expect(code).toBe(0);
  });

  it('is only findings with --json', async () => {
    const { findings } = await scanJson([file(sample)]);
    expect(findings[0]).toMatchObject({
      kind: 'failover',
      service: 'py-pydantic-ai',
      session: 'session-1',
      traceId: requests[1].resourceSpans[0].scopeSpans[0].spans[0].traceId,
      from: { provider: 'openai', model: 'gpt-4o' },
      to: { provider: 'anthropic', model: 'claude-sonnet-4-5' },
      reason: 'rate_limit',
    });
    expect(await scan(['--json', file(lines[0])])).toEqual({ stdout: '', stderr: '', code: 0 });
  });

  it('says what became of a question', async () => {
    const { stdout } = await scan([file(corpus('hermes-otel/clarify-declined'))]);
    expect(stdout).toContain('clarify    undelivered (delivery: declined)');
    expect(stdout).toContain('1 clarifying question');
  });

  it('folds a long list of findings, and ranks the moves with one row for all the snapshots of a model', async () => {
    let turn = 0;
    const dated = sessions(30).replace(/^.*$/gm, (line) =>
      turn++ % 2
        ? line
        : line.replace(/(gen_ai.response.model","value":{"stringValue":"claude-sonnet-4-5)[^"]*/g, '$1-20250929'),
    );
    expect(dated).not.toBe(sessions(30));
    const { stdout } = await scan([file(dated)]);
    expect(stdout.match(/Z {2}failover/g)).toHaveLength(10);
    expect(stdout).toContain('... and 20 more');
    expect(stdout).toMatch(/Most frequent:\n +30 {2}failover +openai\/gpt-4o -> anthropic\/claude-sonnet-4-5\nRead/);
  });

  it('names the flags for spans that look like the calls of an unknown library', async () => {
    const name = file(sample.replaceAll('gen_ai.', 'acme.').replace(/pydantic.ai|model_name/g, 'acme'));
    const [{ stdout, code }, json] = await Promise.all([scan([name]), scan(['--json', name])]);
    for (const said of [stdout, json.stderr]) expect(said).toContain('--model-keys acme.request.model');
    expect([code, json.stdout]).toEqual([0, '']);
  });

  it('says why there may be no model calls, and whose spans it saw', async () => {
    const { stdout } = await scan([file(JSON.stringify(request([span()], { scope: 'acme' })))]);
    expect(stdout).toContain('No model calls were recognised. The spans come from: acme (1)');
  });

  it('says so when no call names a session', async () => {
    expect((await scan([file(corpus('langsmith/no-session'))])).stdout).toContain('--session-keys');
  });

  it('names the key that seems to be the session', async () => {
    const renamed = sample.replaceAll('"gen_ai.conversation.id"', '"acme.room"');
    expect((await scan([file(renamed)])).stdout).toContain('--session-keys acme.room');
  });

  it('says so when the input is empty', async () => {
    expect(await scan([file('')])).toMatchObject({ stdout: expect.stringContaining('the input is empty'), code: 0 });
    expect(await scanJson(['-'])).toEqual({ findings: [], stderr: expect.stringContaining('no model calls'), code: 0 });
  });

  it('passes no control character to the terminal', async () => {
    const session = 'a\x1b[2J\x9b31m\x7f\u202e\nb';
    const name = file(sample.replaceAll('"session-1"', JSON.stringify(session)));
    const [readable, json] = await Promise.all([scan([name]), scan(['--json', name])]);
    expect(readable.stdout).toContain('session a [2J 31m b,');
    expect((readable.stdout + json.stdout).replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
    expect(JSON.parse(json.stdout.split('\n')[0]).session).toBe(session);
  });

  it('stops quietly when its reader does', async () => {
    const child = start(['--json', file(sessions(400))]);
    child.stdout.destroy();
    expect(await Promise.all([text(child.stderr), once(child, 'close')])).toEqual(['', [0, null]]);
  });
});

describe('--incidents', () => {
  const START = Date.UTC(2026, 0, 5, 14);
  const at = (minute: number) => new Date(START + minute * 60_000).toISOString();

  /** A turn every ten seconds for an hour, with a failover in minutes 10 to 20, and no answer from minute 55 on. */
  function hour() {
    const turns = Array.from({ length: 360 }, (_, n) => {
      const id = n.toString(16).padStart(4, '0');
      const call = (step: number, provider: string, model: string, more: object) => ({
        traceId: `${id}${step}`.padEnd(32, 'a'),
        spanId: `${id}${step}`.padEnd(16, 'a'),
        name: 'chat',
        startTimeUnixNano: `${START + n * 10_000 + step * 1000}000000`,
        endTimeUnixNano: `${START + n * 10_000 + step * 1000 + 1000}000000`,
        status: 'error.type' in more ? { code: 2 } : {},
        attributes: Object.entries({
          'gen_ai.operation.name': 'chat',
          'gen_ai.provider.name': provider,
          'gen_ai.request.model': model,
          'gen_ai.conversation.id': `s${n}`,
          ...more,
        }).map(([key, value]) => ({
          key,
          value: typeof value === 'number' ? { intValue: value } : { stringValue: value },
        })),
      });
      const usage = { 'gen_ai.usage.input_tokens': 1000, 'gen_ai.usage.output_tokens': 100 };
      const fallsBack = n >= 60 && n < 120;
      const spans = [call(0, 'openai', 'gpt-4o', fallsBack || n >= 330 ? { 'error.type': '429' } : usage)];
      if (fallsBack) spans.push(call(1, 'anthropic', 'claude-sonnet-4-5', usage));
      const attributes = [
        { key: 'service.name', value: { stringValue: 'bot' } },
        { key: 'deployment.environment.name', value: { stringValue: 'production' } },
      ];
      return JSON.stringify({ resourceSpans: [{ resource: { attributes }, scopeSpans: [{ spans }] }] });
    });
    return turns;
  }

  it("gives each incident by the spans' own times, with its impact, in whatever order the spans are", async () => {
    const [{ findings: incidents, stderr }, reversed] = await Promise.all(
      [hour(), hour().reverse()].map((turns) => scanJson(['--incidents', file(turns.join('\n'))])),
    );
    expect([reversed.findings, stderr]).toEqual([incidents, '']);
    expect(incidents).toMatchObject([
      { status: 'resolved', worstLevel: 'fallback', environment: 'production', sessions: 60, fallbackCalls: 60 },
      { status: 'open', level: 'down', sessions: 30, failedCalls: 30, fallbacks: [] },
    ]);
    expect(incidents[0]).toMatchObject({
      startedAt: at(10),
      endedAt: at(20 - 8 / 60),
      reasons: { rate_limit: 60 },
      tokens: { input: 60_000, output: 6000 },
      // A million tokens in and out cost $3 and $15 on the fallback, and $2.50 and $10 on the primary.
      cost: { fallbackUsd: 0.27, primaryUsd: 0.21 },
    });
    for (const unknown of ['endedAt', 'tokens', 'cost']) expect(incidents[1]).not.toHaveProperty(unknown);
  });

  it('is a post-mortem without --json, and has no findings', async () => {
    const { stdout } = await scan(['--incidents', file(hour().join('\n'))]);
    expect(stdout).toMatchInlineSnapshot(`
      "2 incidents:

      2026-01-05T14:10:00Z  bot (production) was on the fallback
        Lasted:       10 min, until 2026-01-05T14:19:52Z
        Primary:      openai/gpt-4o: rate_limit ×60
        Fallback:     anthropic/claude-sonnet-4-5: answered ×60
        Sessions:     60
        Tokens:       60 k in, 6,000 out
        Cost:         about $0.27, against $0.21 on the primary
        Call time:    1.0 s, against 1.0 s
        Trace:        00771aaaaaaaaaaaaaaaaaaaaaaaaaaa

      2026-01-05T14:55:00Z  bot (production) was down
        Lasted:       5 min, and was still open when the traces end
        Primary:      openai/gpt-4o: rate_limit ×30
        Sessions:     30
        Unanswered:   30 requests
        Trace:        01670aaaaaaaaaaaaaaaaaaaaaaaaaaa

      Read 420 spans: 420 model calls, 360 sessions.
      Dialects: gen-ai (420).
      "
    `);
  });
});

describe('bad input', () => {
  it('exits 2 and names a missing file', async () => {
    const stderr = expect.stringContaining('absent.json: no such file');
    expect(await scan(['absent.json'])).toEqual({ stdout: '', stderr, code: 2 });
  });

  it('still prints the findings around a broken line, and in the other files', async () => {
    const broken = file(
      [lines[0], lines[1], lines[0].slice(0, 900), lines[2], lines[0].slice(0, 50)].join('\n'),
      'cut.json',
    );
    const { findings, stderr, code } = await scanJson(['absent.json', broken]);
    expect(findings).toMatchObject(both);
    expect(stderr.match(/\w+\.json(:\d+)?/g)).toEqual(['absent.json', 'cut.json:3', 'cut.json:5']);
    expect(code).toBe(2);
  });

  it('asks for a file', async () => {
    expect(await scan([])).toMatchObject({ stderr: expect.stringContaining('needs a file'), code: 2 });
  });
});

describe('settings', () => {
  const switched = () => file(corpus('pydantic-ai/silent-switch'));

  it('takes detection settings from flags and from variables', async () => {
    expect((await scanJson([switched()])).findings).toMatchObject([{ kind: 'switch' }]);
    expect((await scanJson(['--expected-routes', 'anthropic/*', switched()])).findings).toEqual([]);
    expect((await scanJson([switched()], { env: { FALLBACK_ALERT_EXPECTED_ROUTES: 'anthropic/*' } })).findings).toEqual(
      [],
    );
  });

  it('exits 2 for a bad detection setting', async () => {
    const result = await scan([switched()], { env: { FALLBACK_ALERT_MAX_SESSIONS: 'many' } });
    expect(result).toEqual({ stdout: '', stderr: expect.stringContaining('MAX_SESSIONS'), code: 2 });
  });

  it('sends nothing, and does not mind bad alert settings', async () => {
    const telegram = await startTelegram();
    const env = {
      ...telegram.env,
      FALLBACK_ALERT_WEBHOOK_URL: telegram.url,
      FALLBACK_ALERT_REDIS_URL: 'nonsense',
      FALLBACK_ALERT_THROTTLE_SECONDS: 'soon',
    };
    expect(await scanJson([file(sample)], { env })).toMatchObject(clean);
    await telegram.close();
    expect(telegram.requests).toEqual([]);
  });
});

/** The failover turn, in many sessions. */
function sessions(count: number) {
  const turn = (n: number) =>
    lines[1].replaceAll('session-1', `session-${n}`).replace(/(?<=Id":")\w{4}/g, n.toString(16).padStart(4, '0'));
  return Array.from({ length: count }, (_, n) => turn(n)).join('\n');
}
