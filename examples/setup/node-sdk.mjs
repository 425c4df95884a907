import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { NodeSDK } from '@opentelemetry/sdk-node';
import { BatchSpanProcessor } from '@opentelemetry/sdk-trace';
import { FallbackAlertProcessor, shutdownOnExit } from 'otel-fallback-alert';

const { env } = process;
const spanProcessors = [new FallbackAlertProcessor()];
if (env.OTEL_EXPORTER_OTLP_ENDPOINT || env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT) {
  spanProcessors.push(new BatchSpanProcessor({ exporter: new OTLPTraceExporter() }));
} else {
  // You have named no backend, so keep NodeSDK from looking for one on localhost.
  env.OTEL_METRICS_EXPORTER ??= 'none';
  env.OTEL_LOGS_EXPORTER ??= 'none';
}

const sdk = new NodeSDK({ serviceName: env.OTEL_SERVICE_NAME || 'support-bot', spanProcessors });
sdk.start();
export const stop = shutdownOnExit(sdk);
