// Sends an alert under undici's instrumentation, with no context manager to suppress it, and prints what that recorded.
import { trace } from '@opentelemetry/api';
import { UndiciInstrumentation } from '@opentelemetry/instrumentation-undici';
import { TracerProvider } from '@opentelemetry/sdk-trace';
import { FallbackAlertProcessor } from 'otel-fallback-alert';
import { turn } from './turn.mjs';

const spans = [];
const idle = async () => {};
const recorder = { onStart: idle, onEnd: (span) => spans.push(span.attributes), forceFlush: idle, shutdown: idle };
const provider = new TracerProvider({ spanProcessors: [new FallbackAlertProcessor(), recorder] });
trace.setGlobalTracerProvider(provider);
new UndiciInstrumentation().setTracerProvider(provider);

turn('s1');
await provider.shutdown();

const { Agent, getGlobalDispatcher } = await import('undici/index.js');
const paths = spans.flatMap((attributes) => attributes['url.path'] ?? []);
console.log(JSON.stringify({ paths, spans, fetchUsesOurs: getGlobalDispatcher() instanceof Agent }));
