import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { NodeSDK } from '@opentelemetry/sdk-node';
import { BatchSpanProcessor } from '@opentelemetry/sdk-trace';
import { FallbackAlertProcessor } from 'otel-fallback-alert';

const sdk = new NodeSDK({
  serviceName: process.env.OTEL_SERVICE_NAME || 'support-bot',
  // Naming any processor turns the default exporter off, so keep yours beside ours.
  spanProcessors: [new FallbackAlertProcessor(), new BatchSpanProcessor({ exporter: new OTLPTraceExporter() })],
});
sdk.start();

// However the process ends, send what is waiting first. If the app has a handler of its own, that one awaits stop().
export const stop = () => sdk.shutdown().catch(console.error);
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
