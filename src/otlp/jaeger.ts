import { isRecord } from '../common/text.ts';
import { REMOTE_PARENT } from './common.ts';
import { OtlpError } from './error.ts';
import { type Fields, list } from './shapes.ts';

/**
 * Turns traces in the JSON that Jaeger's UI downloads back into the OTLP/JSON request that they came from. Jaeger keeps
 * an array attribute as JSON text, which cannot be told from a string, so it stays text.
 *
 * @throws OtlpError when they have the wrong shape.
 */
export function jaegerToOtlp(traces: unknown): Fields {
  return { resourceSpans: list(traces, 'data').flatMap(resourceSpansOf) };
}

function resourceSpansOf(trace: Fields): Fields[] {
  if (trace.spans === undefined) throw new OtlpError('a Jaeger trace has no "spans"');
  const spans = list(trace.spans, 'spans');
  const processes = isRecord(trace.processes) ? trace.processes : {};
  const processIds = new Map(spans.map((span) => [span.spanID, span.processID]));

  return spans.map((span) => {
    const tags = list(span.tags, 'tags');
    const process = span.process ?? processes[String(span.processID)];
    const parentId = parentOf(span);
    // Jaeger drops the remote flag, so it is worked out again.
    const remote =
      find(tags, 'span.kind') === 'server' || (processIds.has(parentId) && processIds.get(parentId) !== span.processID);
    const start = microseconds(span.startTime, 'startTime');
    const converted = {
      traceId: padded(span.traceID ?? trace.traceID, 32),
      spanId: padded(span.spanID, 16),
      parentSpanId: padded(parentId, 16),
      flags: remote ? REMOTE_PARENT : 0,
      name: span.operationName,
      startTimeUnixNano: start * 1000,
      endTimeUnixNano: (start + microseconds(span.duration ?? 0, 'duration')) * 1000,
      status: { code: statusCode(tags), message: find(tags, 'otel.status_description') },
      attributes: tags.map(attributeOf),
      events: list(span.logs, 'logs').map(eventOf),
    };
    const scope = { name: find(tags, 'otel.scope.name') ?? find(tags, 'otel.library.name') };
    return { resource: resourceOf(process), scopeSpans: [{ scope, spans: [converted] }] };
  });
}

/** Jaeger calls a resource a process, and keeps all its attributes but the service's name as tags. */
function resourceOf(process: unknown): Fields {
  const { serviceName, tags } = isRecord(process) ? process : ({} as Fields);
  return { attributes: [{ key: 'service.name', value: serviceName }, ...list(tags, 'tags')].map(attributeOf) };
}

/** Links are references too, but of another type or into another trace. */
function parentOf(span: Fields): unknown {
  const references = list(span.references, 'references');
  const parent = references.find(({ refType, traceID }) => refType === 'CHILD_OF' && traceID === span.traceID);
  return parent?.spanID ?? span.parentSpanID;
}

function statusCode(tags: readonly Fields[]): number {
  const code = find(tags, 'otel.status_code');
  if (code === 'ERROR' || String(find(tags, 'error')) === 'true') return 2;
  return code === 'OK' ? 1 : 0;
}

function eventOf(log: Fields): Fields {
  const fields = list(log.fields, 'fields');
  return { name: find(fields, 'event'), attributes: fields.map(attributeOf) };
}

function attributeOf({ key, type, value }: Fields): Fields {
  if (typeof value === 'boolean') return { key, value: { boolValue: value } };
  // An integer too large for JavaScript is written as a string.
  if (typeof value === 'number' || type === 'int64') return { key, value: { doubleValue: value } };
  return { key, value: { stringValue: value } };
}

function find(tags: readonly Fields[], key: string): unknown {
  return tags.find((tag) => tag.key === key)?.value;
}

/** Jaeger leaves out an id's leading zeros. */
function padded(id: unknown, digits: number): unknown {
  return typeof id === 'string' ? id.padStart(digits, '0') : id;
}

function microseconds(value: unknown, field: string): number {
  const number = typeof value === 'number' || typeof value === 'string' ? Number(value) : Number.NaN;
  if (!Number.isFinite(number)) throw new OtlpError(`a Jaeger span's ${field} is not a number`);
  return number;
}
