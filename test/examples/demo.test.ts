import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dirname } from 'node:path';
import { json } from 'node:stream/consumers';
import { describe, expect, it } from 'vitest';
import { readJsonSpans } from '../../src/otlp/json.ts';
import { startTelegram } from '../support/telegram.ts';

// The demo's temporary folder goes where the test's own files are, and is removed with them.
const TMPDIR = dirname(process.env.XDG_STATE_HOME);

function demo(args: string[], env = {}) {
  return new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) => {
    const options = { env: { ...process.env, TMPDIR, ...env } };
    execFile(process.execPath, ['examples/demo/main.mjs', ...args], options, (error, stdout, stderr) =>
      resolve({ code: error ? error.code : 0, stdout, stderr }),
    );
  });
}

async function exportingDemo(args: string[], env = {}) {
  const spans = [];
  const backend = createServer(async (request, response) => {
    spans.push(...readJsonSpans(await json(request)));
    response.writeHead(200, { 'content-type': 'application/json' }).end('{}');
  });
  await once(backend.listen(0, '127.0.0.1'), 'listening');
  const endpoint = `http://127.0.0.1:${(backend.address() as AddressInfo).port}`;
  const result = await demo(args, { ...env, OTEL_EXPORTER_OTLP_ENDPOINT: endpoint });
  backend.close();
  return { ...result, spans };
}

describe.concurrent('the demo', { timeout: 90_000 }, () => {
  it("shows the alerts and the annotated spans, and leaves the user's chat and webhook alone", async () => {
    const telegram = await startTelegram();
    const { code, stdout, stderr } = await demo([], { ...telegram.env, FALLBACK_ALERT_WEBHOOK_URL: telegram.url });
    await telegram.close();

    expect({ code, stderr, requests: telegram.requests }).toEqual({ code: 0, stderr: '', requests: [] });
    const turns = stdout.split(/^\d\. /m).slice(1);
    expect(turns.map((turn) => turn.split('╭─ Telegram').length - 1)).toEqual([0, 2, 1, 1, 4, 3, 1]);
    expect(turns[1]).toMatch(/│ .*anthropic\/claude-sonnet-4-5/);
    for (const attribute of ['fallback.kind=failover', 'clarify.late_failure=true', 'clarify.outcome=answered']) {
      expect(turns[1]).toContain(attribute);
    }
    expect(turns[2]).toContain('clarify.disposition=declined');
    expect(turns[3]).toContain('fallback.kind=recovery');
    expect(turns[3]).toContain('without sound');
    expect(turns[4]).toMatch(/after its edits\n.*On the fallback.*72 sessions/s);
    expect(turns[4]).toMatch(
      /in reply to the opening.*Resolved after 5 min.*Cost: about \$1\.\d\d, against \$1\.\d\d/s,
    );
    expect(turns[5]).toMatch(/Down: .* get no answer.*timeout ×12.*Resolved/s);
    expect(turns[6]).toMatch(/The fallback is broken: its key is refused.*claude-sonnet-4-5: auth, last answered/s);
    expect(turns[6]).toMatch(
      /status` says now.*claude-sonnet-4-5 in support-bot failed when last called; it last.*Last 7 days: .* cost about/s,
    );
    expect(readFileSync(/your browser: (.*)/.exec(stdout)[1], 'utf8')).toContain('<h2>Incidents</h2>');
    expect(stdout).toMatch(/stands in for openai\/[\w-]+\n/);
  });

  it("sends to the user's chat with --live, and exports one trace with both failures", async () => {
    const telegram = await startTelegram();
    const { code, stderr, spans } = await exportingDemo(['--live'], telegram.env);
    await telegram.close();

    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    expect(telegram.messages.map(({ silent }) => silent)).toEqual([false, false, false, true]);
    const failover = spans.find((span) => span.get('fallback.kind') === 'failover');
    expect(spans.find((span) => span.get('clarify.late_failure') === true).traceId).toBe(failover.traceId);
  });

  it('exports spans without a verdict with --no-processor', async () => {
    const { code, stdout, spans } = await exportingDemo(['--no-processor']);
    expect(code).toBe(0);
    expect(spans.filter(({ name }) => name === 'handle message')).toHaveLength(4);
    expect(spans.flatMap((span) => span.keys()).join()).not.toContain('fallback.');
    expect(stdout).not.toContain('╭─ Telegram');
  });

  it('names the variables that --live lacks', async () => {
    const stderr = expect.stringContaining('FALLBACK_ALERT_TELEGRAM_CHAT_ID');
    expect(await demo(['--live'])).toEqual({ code: 2, stdout: '', stderr });
  });
});
