// An agent reduced to its spans, on the real SDK. Plain JavaScript, so that child processes can load it too.
import { ROOT_CONTEXT, SpanStatusCode, trace } from '@opentelemetry/api';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';

export const GPT = { provider: 'openai', model: 'gpt-4o' };
export const CLAUDE = { provider: 'anthropic', model: 'claude-sonnet-4-5' };
export const FAILOVER = [{ ...GPT, error: '429' }, CLAUDE];

/** `spans` gets every span that ends, unless `keepSpans` is off. */
export function startAgent(Processor, options = {}, { keepSpans = true, environment, service = 'bot' } = {}) {
  const spans = [];
  const keeper = {
    onStart() {},
    onEnd: (span) => keepSpans && spans.push(span),
    async forceFlush() {},
    async shutdown() {},
  };
  const tracerProvider = { getTracer: (...args) => provider.getTracer(...args) };
  const provider = new BasicTracerProvider({
    resource: resourceFromAttributes({
      'service.name': service,
      ...(environment && { 'deployment.environment.name': environment }),
    }),
    spanProcessors: [new Processor({ tracerProvider, ...options }), keeper],
  });
  const tracer = provider.getTracer('agent');

  function turn(session, calls) {
    const root = tracer.startSpan('turn', { attributes: { 'session.id': session } });
    for (const { provider, model, error } of calls) {
      const attributes = {
        'gen_ai.operation.name': 'chat',
        'gen_ai.provider.name': provider,
        'gen_ai.request.model': model,
        'gen_ai.conversation.id': session,
      };
      const span = tracer.startSpan(`chat ${model}`, { attributes }, trace.setSpan(ROOT_CONTEXT, root));
      if (error) span.setAttribute('error.type', error).setStatus({ code: SpanStatusCode.ERROR });
      // The SDK would measure on a clock that fake time does not stop.
      span.end(new Date());
    }
    root.end(new Date());
  }
  return { provider, spans, turn };
}
