import { ROOT_CONTEXT, SpanStatusCode, trace } from '@opentelemetry/api';
import { onTestFinished } from 'vitest';
import { FallbackAlertProcessor } from '../../src/index.ts';
import { batchProcessor, createProvider } from './sdk.ts';

/**
 * An agent on a real tracer provider, with the processor in it. Its spans have a clock of their own, which moves 100 ms
 * a call, so that calls follow one another as real ones do.
 */
export function startApp(options = {}, { service = 'support-bot', first = false, ...providerOptions } = {}) {
  const findings = [];
  const warnings = [];
  const exported = [];
  const exporter = {
    // A copy, as a real exporter would serialise: what is written to a span later must not count.
    export(spans, done) {
      for (const span of spans) exported.push(Object.create(span, { attributes: { value: { ...span.attributes } } }));
      done({ code: 0 });
    },
    shutdown: async () => {},
  };
  const processor = new FallbackAlertProcessor({
    onFinding: (finding) => findings.push(finding),
    logger: { warn: (line) => warnings.push(line) },
    tracerProvider: { getTracer: (name) => provider.getTracer(name) },
    ...options,
  });
  const batch = batchProcessor(exporter);
  const spanProcessors = first ? [processor, batch] : [batch, processor];
  const provider = createProvider({ service, spanProcessors, ...providerOptions });
  onTestFinished(() => processor.shutdown());

  let clockMs = 0;
  const tick = (ms = 0) => {
    clockMs = Math.max(clockMs, Date.now()) + ms;
    return new Date(clockMs);
  };

  function start(name, attributes = {}, { parent, scope = 'app', context = ROOT_CONTEXT } = {}) {
    const within = parent ? trace.setSpan(context, parent) : context;
    return provider.getTracer(scope).startSpan(name, { attributes, startTime: tick() }, within);
  }

  function end(span, { fails, attributes = {} } = {}) {
    span.setAttributes(attributes);
    if (typeof fails === 'number') span.setAttribute('http.response.status_code', fails);
    if (fails) span.setStatus({ code: SpanStatusCode.ERROR, message: typeof fails === 'string' ? fails : undefined });
    span.end(tick(100));
    return span;
  }

  /** `route` is `provider/model`. */
  function startCall(route, { session, attributes, ...where } = {}) {
    const [provider, ...model] = route.split('/');
    const call = {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': provider,
      'gen_ai.request.model': model.join('/'),
      'session.id': session,
    };
    return start(`chat ${model.join('/')}`, { ...call, ...attributes }, where);
  }

  function call(route, { fails, answeredAs, finish = 'stop', ...rest } = {}) {
    const answer = { 'gen_ai.response.model': answeredAs, 'gen_ai.response.finish_reasons': [finish] };
    return end(startCall(route, rest), { fails, attributes: fails ? {} : answer });
  }

  /** One trace, with the session on its root. Each call is a route, or a route and its options. */
  function turn(session, ...calls) {
    const root = start('turn', { 'session.id': session });
    const spans = calls.map((one) => {
      const [route, options] = [one].flat();
      return call(route, { parent: root, ...options });
    });
    end(root);
    return spans;
  }

  return {
    processor,
    provider,
    findings,
    warnings,
    start,
    end,
    startCall,
    call,
    turn,
    tick,
    /** The findings in short, such as `failover gpt-4o>claude-sonnet-4-5`. */
    told: () => findings.map(({ kind, from, to }) => `${kind} ${from?.model}>${to?.model}`),
    async exported() {
      await batch.forceFlush();
      return exported;
    },
  };
}
