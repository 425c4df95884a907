import { observeOpenAI } from '@langfuse/openai';
import { propagateAttributes } from '@langfuse/tracing';
import { OpenAI } from 'openai';
import { describe, expect, it } from 'vitest';
import { startLive } from './harness.ts';
import { askOpenAI, itDetectsFallbacks, orElse, type Request } from './scenarios.ts';

const live = await startLive('openai', 'openai');

function observed({ client }, sessionId: string, generationName?: string) {
  return observeOpenAI(new OpenAI({ ...client, maxRetries: 0 }), { sessionId, generationName });
}

function fallBack(request: Request) {
  return orElse(
    request.signal,
    () => askOpenAI(observed(live.primary, request.session), 'gpt-4o', request),
    () => askOpenAI(observed(live.backup, request.session), 'deepseek-chat', request),
  );
}

describe("under Langfuse's observeOpenAI", () => {
  itDetectsFallbacks(live, {
    ask: (request) => live.turn(() => propagateAttributes({ sessionId: request.session }, () => fallBack(request))),
    primary: { provider: 'openai', model: 'gpt-4o' },
    backup: { provider: 'deepseek', model: 'deepseek-chat' },
    overwritesModel: true,
  });

  it('gives a named generation a lane of its own', async () => {
    const request = { session: live.session };
    await live.turn(() => fallBack(request), live.session);
    await live.turn(
      () => askOpenAI(observed(live.backup, live.session, 'title'), 'gpt-4o-mini', request),
      live.session,
    );
    expect((await live.seen()).findings).toEqual([]);
  });
});
