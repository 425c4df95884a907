import { REMOTE_PARENT } from './common.ts';
import { type Fields, list, record, text } from './shapes.ts';

const SERVER_KINDS: readonly unknown[] = ['SPAN_KIND_SERVER', 2];

/**
 * Turns the `batches` of a trace from Grafana Tempo back into the OTLP/JSON request that they came from. They are
 * OTLP's resources under another name, often with the keys that scopes had before OTLP 0.15.
 *
 * @throws OtlpError when they have the wrong shape.
 */
export function tempoToOtlp(batches: unknown): Fields {
  return {
    resourceSpans: list(batches, 'batches').map((batch) => ({
      resource: batch.resource,
      scopeSpans: scopesOf(batch).map(({ scope, spans }) => ({ scope, spans: list(spans, 'spans').map(restored) })),
    })),
  };
}

function scopesOf(batch: Fields): readonly Fields[] {
  const libraries = batch.instrumentationLibrarySpans ?? batch.instrumentation_library_spans;
  if (!libraries) return list(batch.scopeSpans ?? batch.scope_spans, 'scopeSpans');
  return list(libraries, 'instrumentationLibrarySpans').flatMap((library, _, all) => {
    const spans = list(library.spans, 'spans');
    // Grafana's download button files all of a service's spans under the scope of the first, so that scope says nothing
    // of the others. Its file is known by its times, which are numbers where Tempo's own are strings.
    if (all.length === 1 && typeof spans[0]?.startTimeUnixNano === 'number') {
      return spans.map((span) => ({ scope: { name: scopeTag(span) }, spans: [span] }));
    }
    return { scope: library.instrumentationLibrary ?? library.instrumentation_library, spans };
  });
}

/** Some versions of Grafana also note each span's own scope among its attributes. */
function scopeTag(span: Fields): string {
  const pair = list(span.attributes, 'attributes').find(({ key }) => /^otel\.(scope|library)\.name$/.test(text(key)));
  return text(record(pair?.value, 'value').stringValue);
}

function restored(span: Fields): Fields {
  return {
    ...span,
    // The flag that marks a remote parent is not kept, but a server's span has no other kind of parent.
    flags: span.flags || (SERVER_KINDS.includes(span.kind) ? REMOTE_PARENT : 0),
    events: list(span.events, 'events').map(named),
  };
}

/** Grafana's download may leave out the names of events. */
function named(event: Fields): Fields {
  const isException = list(event.attributes, 'attributes').some(({ key }) => text(key).startsWith('exception.'));
  return !event.name && isException ? { ...event, name: 'exception' } : event;
}
