// The app that the SDK figures are measured in: a tracer provider with a batch processor and an exporter that only counts.
import { setImmediate as yieldToLoop } from 'node:timers/promises';
import { ROOT_CONTEXT, SpanStatusCode, trace } from '@opentelemetry/api';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { FallbackAlertProcessor } from 'otel-fallback-alert';
import './environment.mjs';

export const OPENAI = { provider: 'openai', model: 'gpt-4o', served: 'gpt-4o-2024-08-06', host: 'openai.test' };
export const ANTHROPIC = {
  provider: 'anthropic',
  model: 'claude-sonnet-4-5',
  served: 'claude-sonnet-4-5',
  host: 'anthropic.test',
};

/** Flat, as an id read from a request is. `randomUUID` returns a tree of some thirty strings. */
export const newId = () => Buffer.from(crypto.randomUUID()).toString();

/** With `options` undefined it is the baseline, which has no processor of ours. */
export function createApp(options) {
  const counts = { ended: 0, exported: 0, failovers: 0, found: 0, annotated: 0 };
  const exporter = {
    export(spans, done) {
      counts.exported += spans.length;
      for (const span of spans) if (span.attributes['fallback.kind'] === 'failover') counts.annotated++;
      done({ code: 0 });
    },
    async shutdown() {},
  };
  const onFinding = ({ kind }) => {
    if (kind === 'failover') counts.found++;
  };
  const ours =
    options && new FallbackAlertProcessor({ onFinding, channels: [{ name: 'null', send() {} }], ...options });
  const batch = new BatchSpanProcessor(exporter);
  const provider = new BasicTracerProvider({ spanProcessors: ours ? [ours, batch] : [batch] });
  const tracer = provider.getTracer('bench');

  function end(span) {
    span.end();
    counts.ended++;
  }

  function startRequest(context = ROOT_CONTEXT) {
    const attributes = {
      'http.request.method': 'GET',
      'http.route': '/orders/:id',
      'http.response.status_code': 200,
      'url.scheme': 'https',
      'url.path': '/orders/1',
      'server.address': 'shop.test',
      'server.port': 443,
      'client.address': '127.0.0.1',
      'network.protocol.version': '1.1',
      'user_agent.original': 'bench',
    };
    return tracer.startSpan('GET /orders/:id', { attributes }, context);
  }

  function startCall(route, session, context = ROOT_CONTEXT) {
    const attributes = {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': route.provider,
      'gen_ai.request.model': route.model,
      'gen_ai.request.temperature': 0.2,
      'gen_ai.conversation.id': session,
      'server.address': route.host,
    };
    return tracer.startSpan(`chat ${route.model}`, { attributes }, context);
  }

  function call(route, session, context) {
    const span = startCall(route, session, context);
    span.setAttributes({
      'gen_ai.response.model': route.served,
      'gen_ai.response.finish_reasons': ['stop'],
      'gen_ai.usage.input_tokens': 900,
      'gen_ai.usage.output_tokens': 120,
    });
    end(span);
  }

  function fail(route, session, context) {
    const span = startCall(route, session, context);
    span.setAttribute('error.type', '429').setStatus({ code: SpanStatusCode.ERROR });
    end(span);
    counts.failovers++;
  }

  /** Runs `step(index)` that many times, letting the batch processor export as it goes. */
  async function repeat(times, step) {
    for (let index = 0; index < times; index++) {
      step(index);
      if (counts.ended - counts.exported >= 512) await yieldToLoop();
    }
    await batch.forceFlush();
  }

  /** Throws unless every span arrived, and every failover was found and annotated. */
  function check() {
    const expected = ours ? counts.failovers : 0;
    const right = counts.exported === counts.ended && counts.found === expected && counts.annotated === expected;
    if (!right) throw new Error(`The load was not handled in full: ${JSON.stringify(counts)}`);
  }

  const within = (span) => trace.setSpan(ROOT_CONTEXT, span);
  return {
    counts,
    provider,
    status: () => ours.status(),
    startRequest,
    startCall,
    call,
    fail,
    end,
    within,
    repeat,
    check,
  };
}
