import { context, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, TracerProvider } from '@opentelemetry/sdk-trace';
import { FallbackAlertProcessor } from 'otel-fallback-alert';

const provider = new TracerProvider({
  resource: resourceFromAttributes({ 'service.name': process.env.OTEL_SERVICE_NAME || 'support-bot' }),
  spanProcessors: [new FallbackAlertProcessor(), new BatchSpanProcessor({ exporter: new OTLPTraceExporter() })],
});
context.setGlobalContextManager(new AsyncLocalStorageContextManager());
trace.setGlobalTracerProvider(provider);

// However the process ends, send what is waiting first. If the app has a handler of its own, that one awaits stop().
export const stop = () => provider.shutdown().catch(console.error);
process.once('beforeExit', stop);
process.on('uncaughtExceptionMonitor', (error) => {
  if (process.listenerCount('uncaughtException') > 0) return;
  console.error(error);
  process.once('uncaughtException', () => stop().then(() => process.exit(1)));
});
for (const [signal, code] of Object.entries({ SIGINT: 130, SIGTERM: 143 })) {
  process.prependOnceListener(signal, async () => {
    if (process.listenerCount(signal) > 0) return;
    await stop();
    process.kill(process.pid, signal);
    process.exit(code); // A container's first process ignores that signal.
  });
}
