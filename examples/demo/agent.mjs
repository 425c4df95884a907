// An ordinary AI SDK agent with a try/catch fallback, and one more try of its primary. It knows nothing of the processor.
import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { SpanKind, trace } from '@opentelemetry/api';
import { generateText, jsonSchema, stepCountIs, tool } from 'ai';
import { deliverClarify, formatQuestion } from 'otel-fallback-alert';

const QUESTION = jsonSchema({
  type: 'object',
  properties: { question: { type: 'string' }, choices: { type: 'array', items: { type: 'string' } } },
  required: ['question', 'choices'],
});

function clarifyTool(chat) {
  return tool({
    description: 'Ask the user to choose.',
    inputSchema: QUESTION,
    async execute(question) {
      const { response } = await deliverClarify({
        sessionId: chat.id,
        sendCard: () => chat.sendCard(question),
        sendText: () => chat.sendText(formatQuestion(question)),
        waitForReply: () => chat.nextReply(),
        // The default is 15 seconds, which would make for a slow demo.
        ackWindowMs: 150,
      });
      return response;
    },
  });
}

export function createAgent(baseURL) {
  const primary = createOpenAI({ baseURL, apiKey: 'demo' }).chat('gpt-4o');
  const fallback = createAnthropic({ baseURL, apiKey: 'demo' })('claude-sonnet-4-5');
  const tracer = trace.getTracer('support-bot');

  function answer(prompt, chat) {
    const ask = (model) =>
      generateText({
        model,
        prompt,
        tools: { clarify: clarifyTool(chat) },
        stopWhen: stepCountIs(3),
        maxRetries: 0,
        experimental_telemetry: { isEnabled: true, metadata: { sessionId: chat.id } },
      });

    return tracer.startActiveSpan('handle message', { kind: SpanKind.SERVER }, async (span) => {
      try {
        const { text } = await ask(primary)
          .catch(() => ask(fallback))
          .catch(() => ask(primary));
        return text;
      } finally {
        span.end();
      }
    });
  }

  return { answer };
}
