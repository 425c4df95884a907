import { createRequire } from 'node:module';
import { metrics } from '@opentelemetry/api';
import { OpenAIInstrumentation } from '@opentelemetry/instrumentation-openai';
import { describe, expect, it } from 'vitest';
import { startLive } from './harness.ts';
import { askOpenAI, itDetectsFallbacks, orElse, type Request } from './scenarios.ts';

const live = await startLive('openai', 'openai');
// It patches the package as `require` loads it, and throws until it has been given a meter.
new OpenAIInstrumentation().setMeterProvider(metrics.getMeterProvider());
const { OpenAI } = createRequire(import.meta.url)('openai');
const primary = new OpenAI({ ...live.primary.client, maxRetries: 0 });
const backup = new OpenAI({ ...live.backup.client, maxRetries: 0 });

function fallBack(request: Request, backupModel: string) {
  return orElse(
    request.signal,
    () => askOpenAI(primary, 'gpt-4o', request),
    () => askOpenAI(backup, backupModel, request),
  );
}

describe('under the official OpenAI instrumentation', () => {
  itDetectsFallbacks(live, {
    ask: (request) => live.turn(() => fallBack(request, 'llama-3.3-70b'), request.session),
    primary: { provider: 'openai', model: 'gpt-4o' },
    backup: { provider: 'openai-compatible', model: 'llama-3.3-70b' },
  });

  it('tells one model on two servers apart by address', async () => {
    live.primary.next(429);
    await live.turn(() => fallBack({ session: live.session }, 'gpt-4o'), live.session);
    const { findings } = await live.seen();
    expect(findings).toMatchObject([{ kind: 'failover', from: { model: 'gpt-4o' }, to: { model: 'gpt-4o' } }]);
    expect(findings[0].from.address).not.toBe(findings[0].to.address);
  });

  it('reports a failover of calls with neither a session nor a parent', async () => {
    live.primary.next(429);
    await fallBack({ session: '' }, 'llama-3.3-70b');
    expect((await live.seen()).findings).toMatchObject([{ kind: 'failover', reason: 'rate_limit' }]);
  });
});
