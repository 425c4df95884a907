import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../support/process.mjs';
import { startTelegram } from '../support/telegram.ts';

const node = (args, env) => promisify(execFile)(process.execPath, args, { cwd: ROOT, env: { ...process.env, ...env } });

// The SDK hides a failed export of metrics or logs, so the app itself ends at any connection that is not to Telegram.
const APP = `
import { Socket } from 'node:net';
import { trace } from '@opentelemetry/api';
import { logs } from '@opentelemetry/api-logs';

const { connect } = Socket.prototype;
Socket.prototype.connect = function (...args) {
  const [{ port }] = args.flat();
  if (String(port) === new URL(process.env.FALLBACK_ALERT_TELEGRAM_API_URL).port) return connect.apply(this, args);
  console.error('A connection to port', port);
  process.exit(1);
};

const attributes = { 'gen_ai.provider.name': 'openai', 'gen_ai.request.model': 'gpt-4o', 'session.id': 's1' };
trace.getTracer('app').startSpan('chat', { attributes }).end();
logs.getLogger('app').emit({ body: 'Some instrumentations log each call.' });
`;

test.each(['node-sdk.mjs', 'tracer-provider.mjs'])(
  'with no tracing backend, %s looks for none, and status shows the call',
  async (name) => {
    const telegram = await startTelegram();
    onTestFinished(() => telegram.close());
    const app = await node(['--import', `./examples/setup/${name}`, '--input-type=module', '-e', APP], telegram.env);
    expect(app.stderr).toBe('');
    expect((await node(['dist/cli.mjs', 'status'])).stdout).toMatch(/support-bot +openai\/gpt-4o +1 answered/);
  },
);
