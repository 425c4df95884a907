// The processor's core tests reach the SDK only through this file, so that they can run on other versions of it:
// see test/interop/sdk-versions.test.ts.
import * as resources from '@opentelemetry/resources';
import * as sdk from '@opentelemetry/sdk-trace-base';

export const { InMemorySpanExporter, TraceIdRatioBasedSampler } = sdk;

/** 3.x renamed the provider, and its processors take the exporter in an options object. */
const isV3 = !('BasicTracerProvider' in sdk);

export const batchProcessor = (exporter) => new sdk.BatchSpanProcessor(isV3 ? { exporter } : exporter);

function resourceOf(attributes) {
  return 'resourceFromAttributes' in resources
    ? resources.resourceFromAttributes(attributes)
    : new resources.Resource(attributes);
}

export function createProvider({ service, environment, version, ...options }) {
  const Provider = isV3 ? sdk.TracerProvider : sdk.BasicTracerProvider;
  return new Provider({
    resource: resourceOf({
      'service.name': service,
      'service.version': version,
      'deployment.environment.name': environment,
    }),
    ...options,
  });
}

export const parentIdOf = (span) => span.parentSpanContext?.spanId ?? span.parentSpanId;
