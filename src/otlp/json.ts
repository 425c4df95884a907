import { ENVIRONMENT_KEYS, UNKNOWN_SERVICE } from '../common/names.ts';
import { isRecord, messageOf } from '../common/text.ts';
import type { ArrivedSpan, Interest, SpanException, SpanView } from '../model/span.ts';
import { hasRemoteParent, STATUSES, shortName } from './common.ts';
import { OtlpError } from './error.ts';
import { outline, type Part } from './json-outline.ts';
import { type Fields, list, record, text } from './shapes.ts';

const HEX = /^[0-9a-f]+$/i;
const ZEROS = /^0+$/;
const BASE64 = /^[\w+/-]+={0,2}$/;
const STATUS_NAMES = ['STATUS_CODE_UNSET', 'STATUS_CODE_OK', 'STATUS_CODE_ERROR'];

/** The request, a resource and a scope are each an object with an array. */
const SPAN_LEVEL = 6;

/** A request's bytes, what they parse into, and where in them everything down to its spans is. */
export interface JsonRequest {
  readonly data: Buffer;
  readonly value: unknown;
  readonly whole: Part;
}

/** @throws OtlpError when the bytes are not JSON, or hold too much. */
export function parseRequest(data: Buffer): JsonRequest {
  const whole = outline(data, SPAN_LEVEL);
  try {
    return { data, whole, value: data.length === 0 ? {} : JSON.parse(data.toString()) };
  } catch (error) {
    // The parser's own message may quote a prompt.
    const position = / at position (\d+)[^"]*$/.exec(messageOf(error))?.[1];
    throw new OtlpError(`the body is not valid JSON${position ? ` (near character ${position})` : ''}`);
  }
}

/**
 * The spans of one parsed OTLP/JSON export request. Beyond the specification, it takes what protobuf's generic JSON
 * printers write: base64 ids, enum names and snake_case keys. A span without ids belongs to no trace, and is left out.
 *
 * @param interest When given, spans that match none of it are marked `plain`.
 * @throws OtlpError when the request has the wrong shape.
 */
export function readJsonSpans(request: unknown, interest?: Interest): ParsedSpan[] {
  if (!isRecord(request)) throw new OtlpError('the request is not a JSON object');
  const spans: ParsedSpan[] = [];
  for (const group of list(request.resourceSpans ?? request.resource_spans, 'resourceSpans')) {
    const resource = resourceOf(group.resource);
    for (const scoped of list(group.scopeSpans ?? group.scope_spans, 'scopeSpans')) {
      const scope = shortName(text(record(scoped.scope, 'scope').name));
      for (const fields of list(scoped.spans, 'spans')) {
        const span = new ParsedSpan(fields, resource, scope, interest);
        if (span.traceId && span.spanId) spans.push(span);
      }
    }
  }
  return spans;
}

interface Resource {
  readonly service: string;
  readonly environment: string | undefined;
  readonly version: string | undefined;
}

function resourceOf(resource: unknown): Resource {
  const attributes = list(record(resource, 'resource').attributes, 'attributes');
  const named = (key: string): string => shortName(text(attribute(attributes, key)));
  return {
    service: named('service.name') || UNKNOWN_SERVICE,
    environment: ENVIRONMENT_KEYS.map(named).find(Boolean),
    version: named('service.version') || undefined,
  };
}

export class ParsedSpan implements ArrivedSpan {
  readonly traceId: string;
  readonly spanId: string;
  readonly parentId: string | undefined;
  readonly isLocalRoot: boolean;
  readonly name: string;
  readonly scope: string;
  readonly service: string;
  readonly environment: string | undefined;
  readonly version: string | undefined;
  readonly startMs: number;
  readonly endMs: number;
  readonly status: SpanView['status'];
  readonly statusMessage: string;
  readonly plain: boolean;
  /** The span's object in the parsed request. */
  readonly fields: Fields;
  readonly #attributes: readonly Fields[];
  readonly #events: readonly Fields[];

  constructor(span: Fields, resource: Resource, scope: string, interest: Interest | undefined) {
    this.fields = span;
    this.traceId = id(span.traceId ?? span.trace_id, 16, 'traceId') ?? '';
    this.spanId = id(span.spanId ?? span.span_id, 8, 'spanId') ?? '';
    this.parentId = id(span.parentSpanId ?? span.parent_span_id, 8, 'parentSpanId');
    this.isLocalRoot = this.parentId === undefined || hasRemoteParent(integer(span.flags, 'flags'));
    this.name = shortName(text(span.name));
    this.scope = scope;
    this.service = resource.service;
    this.environment = resource.environment;
    this.version = resource.version;
    this.startMs = integer(span.startTimeUnixNano ?? span.start_time_unix_nano, 'startTimeUnixNano') / 1e6;
    this.endMs = integer(span.endTimeUnixNano ?? span.end_time_unix_nano, 'endTimeUnixNano') / 1e6;
    const { code, message } = record(span.status, 'status');
    this.status = statusOf(code);
    this.statusMessage = text(message);
    this.#attributes = list(span.attributes, 'attributes');
    this.#events = list(span.events, 'events');
    this.plain =
      interest !== undefined &&
      !interest.scopes.has(this.scope) &&
      !interest.names.has(this.name) &&
      !this.#attributes.some(({ key }) => interest.keys.has(text(key)));
  }

  get(key: string): unknown {
    return attribute(this.#attributes, key);
  }

  keys(): string[] {
    return this.#attributes.map(({ key }) => text(key));
  }

  exception(): SpanException | undefined {
    const event = this.#events.findLast(({ name }) => name === 'exception');
    if (!event) return undefined;
    const textOf = (key: string): string | undefined => text(eventAttribute(event, key)) || undefined;
    return { type: textOf('exception.type'), message: textOf('exception.message') };
  }

  fromEvents(key: string): unknown {
    return this.#events.map((event) => eventAttribute(event, key)).findLast((value) => value !== undefined);
  }
}

function statusOf(code: unknown): SpanView['status'] {
  if (typeof code === 'number') return STATUSES[code] ?? 'unset';
  const named = STATUS_NAMES.indexOf(text(code));
  return STATUSES[named >= 0 ? named : Number(text(code))] ?? 'unset';
}

/** It is read after the request was accepted, so a wrong shape is no error. */
function eventAttribute({ attributes }: Fields, key: string): unknown {
  return Array.isArray(attributes) ? attribute(attributes.filter(isRecord), key) : undefined;
}

function attribute(attributes: readonly Fields[], key: string): unknown {
  return attributeValue(attributes.find((pair) => pair.key === key)?.value);
}

/** Maps, bytes and arrays within arrays read as `undefined`: no SDK attribute can hold one. */
function attributeValue(value: unknown): unknown {
  if (!isRecord(value)) return undefined;
  const array = value.arrayValue ?? value.array_value;
  if (!isRecord(array)) return scalar(value);
  return Array.isArray(array.values) ? array.values.map(scalar) : [];
}

function scalar(value: unknown): string | number | boolean | undefined {
  if (!isRecord(value)) return undefined;
  const direct = value.stringValue ?? value.string_value ?? value.boolValue ?? value.bool_value;
  if (typeof direct === 'string' || typeof direct === 'boolean') return direct;
  const number = value.intValue ?? value.int_value ?? value.doubleValue ?? value.double_value;
  return typeof number === 'string' || typeof number === 'number' ? Number(number) : undefined;
}

/** Lower-case hex. An empty or all-zero id means that there is none. */
function id(value: unknown, bytes: number, field: string): string | undefined {
  if (value === undefined || value === null || value === '') return undefined;
  const spelled = text(value);
  let hex = '';
  if (HEX.test(spelled)) hex = spelled.toLowerCase();
  else if (BASE64.test(spelled)) hex = Buffer.from(spelled, 'base64').toString('hex');
  if (hex.length !== bytes * 2) throw new OtlpError(`a span's ${field} is not ${bytes * 2} hex digits`);
  return ZEROS.test(hex) ? undefined : hex;
}

function integer(value: unknown, field: string): number {
  if (value === undefined || value === null) return 0;
  const number = typeof value === 'string' || typeof value === 'number' ? Number(value) : Number.NaN;
  if (!Number.isFinite(number)) throw new OtlpError(`a span's ${field} is not a number`);
  return number;
}
