// OTLP by way of protobufjs, which shares no code with src/otlp. Every message has a `future` field that OTLP lacks.
import { randomBytes } from 'node:crypto';
import protobuf from 'protobufjs';

const { root } = protobuf.parse(`
  syntax = "proto3";
  message Request { repeated ResourceSpans resource_spans = 1; string future = 99; }
  message ResourceSpans { Resource resource = 1; repeated ScopeSpans scope_spans = 2; string schema_url = 3; string future = 99; }
  message Resource { repeated KeyValue attributes = 1; uint32 dropped_attributes_count = 2; string future = 99; }
  message ScopeSpans { Scope scope = 1; repeated Span spans = 2; string schema_url = 3; fixed32 future = 99; }
  message Scope { string name = 1; string version = 2; repeated KeyValue attributes = 3; string future = 99; }
  message Span {
    bytes trace_id = 1; bytes span_id = 2; string trace_state = 3; bytes parent_span_id = 4; string name = 5;
    int32 kind = 6; fixed64 start_time_unix_nano = 7; fixed64 end_time_unix_nano = 8;
    repeated KeyValue attributes = 9; uint32 dropped_attributes_count = 10;
    repeated Event events = 11; uint32 dropped_events_count = 12;
    repeated Link links = 13; uint32 dropped_links_count = 14;
    Status status = 15; fixed32 flags = 16; int64 future = 99;
  }
  message Event { fixed64 time_unix_nano = 1; string name = 2; repeated KeyValue attributes = 3; string future = 99; }
  message Link { bytes trace_id = 1; bytes span_id = 2; repeated KeyValue attributes = 4; fixed32 flags = 6; string future = 99; }
  message Status { string message = 2; int32 code = 3; string future = 99; }
  message KeyValue { string key = 1; AnyValue value = 2; string future = 99; }
  message AnyValue {
    oneof value {
      string string_value = 1; bool bool_value = 2; int64 int_value = 3; double double_value = 4;
      ArrayValue array_value = 5; KeyValueList kvlist_value = 6; bytes bytes_value = 7;
    }
  }
  message ArrayValue { repeated AnyValue values = 1; }
  message KeyValueList { repeated KeyValue values = 1; }

  message Response { PartialSuccess partial_success = 1; }
  message PartialSuccess { int64 rejected_spans = 1; string error_message = 2; }
  message RpcStatus { int32 code = 1; string message = 2; repeated Detail details = 3; }
  message Detail { string type_url = 1; RetryInfo value = 2; }
  message RetryInfo { Duration retry_delay = 1; }
  message Duration { int64 seconds = 1; }
`);

const IDS = new Set(['traceId', 'spanId', 'parentSpanId']);

function mapIds(value, convert) {
  if (Array.isArray(value)) return value.map((item) => mapIds(item, convert));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, IDS.has(key) ? convert(item) : mapIds(item, convert)]),
  );
}

/** From OTLP/JSON's shape to protobuf. */
export function encode(object, type = 'Request') {
  const Type = root.lookupType(type);
  return Buffer.from(Type.encode(Type.fromObject(mapIds(object, (id) => Buffer.from(id ?? '', 'hex')))).finish());
}

/** From protobuf to OTLP/JSON's shape. */
export function decode(bytes, type = 'Request') {
  const Type = root.lookupType(type);
  const object = Type.toObject(Type.decode(bytes), { longs: String, bytes: String });
  return mapIds(object, (id) => Buffer.from(id, 'base64').toString('hex'));
}

/** Quicker than `decode`: the spans as protobufjs has them, with ids as buffers. */
export function rawSpans(bytes) {
  return spansOf(root.lookupType('Request').decode(bytes));
}

export function spansOf(request) {
  return (request.resourceSpans ?? []).flatMap((group) => (group.scopeSpans ?? []).flatMap(({ spans }) => spans ?? []));
}

export function attributesOf(span) {
  return Object.fromEntries((span.attributes ?? []).map(({ key, value }) => [key, Object.values(value ?? {})[0]]));
}

export function pairs(attributes) {
  const wrap = (value) => {
    if (Array.isArray(value)) return { arrayValue: { values: value.map(wrap) } };
    if (typeof value === 'string') return { stringValue: value };
    if (typeof value === 'boolean') return { boolValue: value };
    return Number.isSafeInteger(value) ? { intValue: String(value) } : { doubleValue: value };
  };
  return Object.entries(attributes).map(([key, value]) => ({ key, value: wrap(value) }));
}

export const newId = (bytes) => randomBytes(bytes).toString('hex');

export function span({ attributes = {}, startMs = Date.now(), endMs = startMs + 10, ...fields } = {}) {
  return {
    traceId: newId(16),
    spanId: newId(8),
    name: 'work',
    startTimeUnixNano: `${startMs}000123`,
    endTimeUnixNano: `${endMs}000457`,
    attributes: pairs(attributes),
    ...fields,
  };
}

export function request(spans, { service = 'support-bot', scope = 'app', resource: others = {} } = {}) {
  const resource = { attributes: pairs({ 'service.name': service, ...others }) };
  return { resourceSpans: [{ resource, scopeSpans: [{ scope: { name: scope }, spans }] }] };
}

export const OPENAI = { 'gen_ai.provider.name': 'openai', 'gen_ai.request.model': 'gpt-4o' };
export const ANTHROPIC = { 'gen_ai.provider.name': 'anthropic', 'gen_ai.request.model': 'claude-sonnet-4-5' };

/** The calls of one turn, in order, then its root. Each call is `[route, httpStatusOfItsFailure?]`. */
export function turn(session, calls) {
  const startMs = Date.now() - 1000;
  const top = span({ name: 'turn', startMs, endMs: startMs + 900, attributes: { 'session.id': session } });
  const children = calls.map(([route, failure], index) =>
    span({
      traceId: top.traceId,
      parentSpanId: top.spanId,
      name: `chat ${route['gen_ai.request.model']}`,
      startMs: startMs + 100 * index,
      attributes: {
        'gen_ai.operation.name': 'chat',
        'gen_ai.conversation.id': session,
        ...route,
        ...(failure && { 'error.type': String(failure) }),
      },
      ...(failure && { status: { code: 2, message: `HTTP ${failure}` } }),
    }),
  );
  return [...children, top];
}

export const failoverTurn = (session = newId(4)) => turn(session, [[OPENAI, 429], [ANTHROPIC]]);
