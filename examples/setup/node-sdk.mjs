import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { NodeSDK } from '@opentelemetry/sdk-node';
import { BatchSpanProcessor } from '@opentelemetry/sdk-trace';
import { FallbackAlertProcessor, shutdownOnExit } from 'otel-fallback-alert';

const sdk = new NodeSDK({
  serviceName: process.env.OTEL_SERVICE_NAME || 'support-bot',
  // Naming any processor turns the default exporter off, so keep yours beside ours.
  spanProcessors: [new FallbackAlertProcessor(), new BatchSpanProcessor({ exporter: new OTLPTraceExporter() })],
});
sdk.start();
export const stop = shutdownOnExit(sdk);
