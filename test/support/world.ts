// A service and its users on fake time, through the real SDK and the processor.
import { ROOT_CONTEXT, SpanStatusCode, trace } from '@opentelemetry/api';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
import { onTestFinished, vi } from 'vitest';
import { FallbackAlertProcessor } from '../../src/sdk/processor.ts';
import { CLAUDE, GPT } from './agent.mjs';
import { MINUTE, SECOND } from './alerts.ts';

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const well = (call) => call(GPT);
export const fallsBack =
  (error = '429') =>
  (call) =>
    call(GPT, { error }).then(() => call(CLAUDE));
export const runsOut =
  (error = '529') =>
  (call) =>
    call(GPT, { error: '503' }).then(() => call(CLAUDE, { error }));
export const fails =
  (error = '503') =>
  (call) =>
    call(GPT, { error });

export function startWorld(options = {}) {
  const startMs = Date.now();
  const minute = () => (Date.now() - startMs) / MINUTE;
  const [heard, warnings] = [[], []];
  const send = (alert, { text }) => void heard.push({ ...alert, text, minute: minute() });
  const logger = { warn: (line) => warnings.push(line) };
  const processor = new FallbackAlertProcessor({ channels: [{ name: 'chat', send }], logger, ...options });
  onTestFinished(async () => {
    await Promise.all([processor.shutdown(), vi.isFakeTimers() && vi.advanceTimersByTimeAsync(10 * SECOND)]);
  });
  const tracers = new Map();

  function tracerOf(service, environment) {
    const resource = resourceFromAttributes({ 'service.name': service, 'deployment.environment.name': environment });
    const key = `${service} ${environment}`;
    if (!tracers.has(key))
      tracers.set(key, new BasicTracerProvider({ resource, spanProcessors: [processor] }).getTracer('app'));
    return tracers.get(key);
  }

  /** One turn. `script(call)` makes its calls, and a call with `ms: Infinity` never ends. */
  async function turn(session, script, { service = 'bot', environment, rootless } = {}) {
    const tracer = tracerOf(service, environment);
    const root = rootless ? undefined : tracer.startSpan('turn', { startTime: new Date() });
    await script(async ({ provider, model }, { error, ms = error ? 200 : 2 * SECOND, output = 100, event } = {}) => {
      const attributes = {
        'gen_ai.operation.name': 'chat',
        'gen_ai.provider.name': provider,
        'gen_ai.request.model': model,
        'gen_ai.conversation.id': session,
      };
      const span = tracer.startSpan(
        'chat',
        { attributes, startTime: new Date() },
        root && trace.setSpan(ROOT_CONTEXT, root),
      );
      if (event) span.addEvent(event);
      await (ms === Number.POSITIVE_INFINITY ? new Promise(() => {}) : sleep(ms));
      if (error) span.setAttribute('error.type', error).setStatus({ code: SpanStatusCode.ERROR });
      else
        span.setAttributes({
          'gen_ai.response.finish_reasons': ['stop'],
          'gen_ai.usage.input_tokens': 1000,
          'gen_ai.usage.output_tokens': output ?? undefined,
        });
      span.end(new Date());
    });
    root?.end(new Date());
  }

  let turns = 0;
  /** For `minutes`, turns at even gaps, from `users` sessions in rotation. `script` also gets the number of the turn. */
  async function live(minutes, script, { perMinute = 20, users = 10, ...where } = {}) {
    for (let n = 0; n < minutes * perMinute; n++) {
      const number = turns++;
      void turn(users > 0 ? `s${number % users}` : undefined, (call) => script(call, number), where);
      await vi.advanceTimersByTimeAsync(MINUTE / perMinute);
    }
  }

  return {
    processor,
    heard,
    warnings,
    minute,
    turn,
    live,
    idle: (minutes) => vi.advanceTimersByTimeAsync(minutes * MINUTE),
    /** The messages in short, such as `down!`, where the mark is for a sound. */
    story: () =>
      heard.map(
        ({ type, incident, silent }) =>
          `${type === 'reminder' ? 'still ' : ''}${!incident ? type : incident.status === 'open' ? incident.level : 'resolved'}${silent ? '' : '!'}`,
      ),
  };
}
