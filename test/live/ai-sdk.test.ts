import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { generateText, streamText } from 'ai';
import { describe, expect, it } from 'vitest';
import { startLive } from './harness.ts';
import { itDetectsFallbacks, joined, orElse, type Request } from './scenarios.ts';

const live = await startLive('openai', 'anthropic');
const gpt = createOpenAI(live.primary.client).chat('gpt-4o');
const claude = createAnthropic(live.backup.client)('claude-sonnet-4-5');

async function call(model, { session, stream, signal }: Request, settings = {}) {
  const options = {
    model,
    prompt: 'Hello.',
    maxRetries: 0,
    abortSignal: signal,
    experimental_telemetry: { isEnabled: true, metadata: { sessionId: session } },
    ...settings,
  };
  if (!stream) return (await generateText(options)).text;
  const errors: unknown[] = [];
  const { textStream } = streamText({ ...options, onError: ({ error }) => void errors.push(error) });
  const text = await joined(textStream, (part) => part);
  return errors.length > 0 ? Promise.reject(errors[0]) : text;
}

function fallBack(request: Request, settings = {}) {
  return orElse(
    request.signal,
    () => call(gpt, request, settings),
    () => call(claude, request),
  );
}

describe('under the AI SDK', () => {
  itDetectsFallbacks(live, {
    ask: (request) => live.turn(() => fallBack(request)),
    primary: { provider: 'openai', model: 'gpt-4o' },
    backup: { provider: 'anthropic', model: 'claude-sonnet-4-5' },
  });

  it("finds nothing when the SDK's own retry succeeds", async () => {
    live.primary.next(500);
    await live.turn(() => fallBack({ session: live.session }, { maxRetries: 1 }));
    const { findings, spans } = await live.seen();
    expect(spans.filter(({ name }) => name === 'ai.generateText.doGenerate')).toHaveLength(2);
    expect(findings).toEqual([]);
  });

  it.each(['break', 'cut'])("takes a stream's %s on a session's first call for a failure", async (how) => {
    const ask = () => live.turn(() => fallBack({ session: live.session, stream: true }));
    live.primary.next(how);
    await ask();
    await ask();
    expect((await live.seen()).findings).toMatchObject([
      { kind: 'failover', from: { model: 'gpt-4o' }, to: { model: 'claude-sonnet-4-5' } },
      { kind: 'recovery', to: { model: 'gpt-4o' } },
    ]);
  });

  it('counts a timeout as a failure', async () => {
    live.primary.next('hang');
    await live.turn(() => fallBack({ session: live.session }, { abortSignal: AbortSignal.timeout(500) }));
    expect((await live.seen()).findings).toMatchObject([{ kind: 'failover', reason: 'timeout' }]);
  });

  it('reports a failover when the app has no span of its own, so that each call is a trace', async () => {
    live.primary.next(429);
    await fallBack({ session: live.session });
    expect((await live.seen()).findings).toMatchObject([{ kind: 'failover', session: live.session }]);
  });
});
