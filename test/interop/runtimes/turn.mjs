import { trace } from '@opentelemetry/api';

function ask(provider, model, error) {
  const attributes = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': provider,
    'gen_ai.request.model': model,
    'gen_ai.usage.input_tokens': error ? undefined : 1000,
    'gen_ai.usage.output_tokens': error ? undefined : 100,
  };
  const span = trace.getTracer('app').startSpan('chat', { attributes });
  if (error) span.setAttribute('error.type', error).setStatus({ code: 2 });
  span.end();
}

/** Enough failovers for an incident. */
export function outage() {
  for (const session of 'abcdef') turn(session);
}

/** The primary fails. So does the fallback, if it is given an error. */
export function turn(session, fallbackError) {
  trace.getTracer('app').startActiveSpan('turn', { attributes: { 'session.id': session } }, (root) => {
    ask('openai', 'gpt-4o', '429');
    ask('anthropic', 'claude-sonnet-4-5', fallbackError);
    root.end();
  });
}
