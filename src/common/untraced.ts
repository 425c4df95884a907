import { context, createContextKey, ROOT_CONTEXT } from '@opentelemetry/api';
import { detached } from './detached.ts';

/** The key that the SDK's `suppressTracing` sets. Naming it spares a dependency on the SDK. */
const SUPPRESS_TRACING = createContextKey('OpenTelemetry SDK Context Key SUPPRESS_TRACING');

/**
 * Runs our own I/O outside the app's trace, with instrumentations told to leave it alone. An `import()` inside it must be
 * `detached` again: Deno makes the importer's context that of the whole process, which would suppress the app's spans.
 */
export function untraced<T>(work: () => T): T {
  return detached(() => context.with(ROOT_CONTEXT.setValue(SUPPRESS_TRACING, true), work));
}
