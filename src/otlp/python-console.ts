import { isRecord } from '../common/text.ts';
import { REMOTE_PARENT } from './common.ts';
import { OtlpError } from './error.ts';
import { type Fields, list, record, text } from './shapes.ts';

const TIME = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(\.\d+)?(Z|[+-]\d\d:\d\d)?$/;

/** Whether this is what Python's `ConsoleSpanExporter` prints for a span. Its log records have no `context`. */
export function isPythonSpan(document: Fields): boolean {
  return isRecord(document.context) && 'span_id' in document.context && 'start_time' in document;
}

/**
 * Turns such a span into an OTLP/JSON request. The exporter does not print the span's scope, so that stays empty.
 *
 * @throws OtlpError when it has the wrong shape.
 */
export function pythonToOtlp(span: Fields): Fields {
  const context = record(span.context, 'context');
  const status = record(span.status, 'status');
  const resource = record(span.resource, 'resource');
  const converted = {
    traceId: hex(context.trace_id),
    spanId: hex(context.span_id),
    parentSpanId: hex(span.parent_id),
    // Nor does it print whether the parent is remote, but a server's span has no other kind of parent.
    flags: span.kind === 'SpanKind.SERVER' ? REMOTE_PARENT : 0,
    name: span.name,
    startTimeUnixNano: nanoseconds(span.start_time, 'start_time'),
    // A span that was printed while it was still open has none.
    endTimeUnixNano: nanoseconds(span.end_time ?? span.start_time, 'end_time'),
    status: { code: `STATUS_CODE_${text(status.status_code)}`, message: status.description },
    attributes: pairs(span.attributes),
    events: list(span.events, 'events').map(({ name, attributes }) => ({ name, attributes: pairs(attributes) })),
  };
  // Older versions print the resource's attributes with nothing around them.
  const attributes = pairs(resource.attributes ?? resource);
  return { resourceSpans: [{ resource: { attributes }, scopeSpans: [{ spans: [converted] }] }] };
}

function hex(id: unknown): unknown {
  return typeof id === 'string' ? id.replace(/^0x/, '') : id;
}

/** `Date.parse` would drop the microseconds, which put quick calls in order. */
function nanoseconds(time: unknown, field: string): number {
  const [, seconds, fraction = 0, zone = 'Z'] = TIME.exec(text(time)) ?? [];
  const ms = Date.parse(`${seconds}${zone}`);
  if (Number.isNaN(ms)) throw new OtlpError(`a span's ${field} is not a time like 2026-03-01T10:00:00.000000Z`);
  return (ms + Number(fraction) * 1e3) * 1e6;
}

function pairs(attributes: unknown): Fields[] {
  return Object.entries(record(attributes, 'attributes')).map(([key, value]) => ({
    key,
    value: Array.isArray(value) ? { arrayValue: { values: value.map(scalar) } } : scalar(value),
  }));
}

function scalar(value: unknown): Fields {
  if (typeof value === 'boolean') return { boolValue: value };
  return typeof value === 'number' ? { doubleValue: value } : { stringValue: value };
}
