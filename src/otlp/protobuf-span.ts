import type { ArrivedSpan, Interest, SpanException, SpanView } from '../model/span.ts';
import { Attributes, readText } from './attributes.ts';
import { checkAttributes, checkPair } from './check.ts';
import { hasRemoteParent, STATUSES, shortName } from './common.ts';
import { OtlpError } from './error.ts';
import { EVENT, LINK, SPAN, STATUS } from './fields.ts';
import { IdCache, type TextSet } from './strings.ts';
import type { Frame, Wire } from './wire.ts';

/** The engine's `Interest`, in a form that bytes can be matched against. */
export interface Wanted extends Pick<Interest, 'scopes'> {
  readonly keys: TextSet;
  readonly names: TextSet;
}

// A resource or scope may come after its spans on the wire, so these are filled in as they turn up.
export interface ResourceFrame extends Frame {
  service: string;
  environment: string | undefined;
  version: string | undefined;
}

export interface ScopeFrame extends Frame {
  readonly parent: ResourceFrame;
  name: string;
  wanted: boolean;
}

/** No field's contents can begin at the start of a request. */
const ABSENT = 0;

const traceIds = new IdCache(16);
const spanIds = new IdCache(8);

/** A span left where it lies in its request. The scan notes offsets, and fields are decoded when they are read. */
export class ProtobufSpan implements ArrivedSpan, Frame {
  readonly head: number;
  readonly start: number;
  readonly end: number;
  readonly parent: ScopeFrame;
  status: SpanView['status'] = 'unset';

  readonly #wire: Wire;
  #matched = false;
  #remoteParent = false;
  #traceIdAt = ABSENT;
  #spanIdAt = ABSENT;
  #parentIdAt = ABSENT;
  #nameAt = ABSENT;
  #startAt = ABSENT;
  #endAt = ABSENT;
  #messageAt = ABSENT;
  #traceId: string | undefined;
  #spanId: string | undefined;
  #parentId: string | undefined;
  #name: string | undefined;
  #attributes: Attributes | undefined;

  /** Scans the span field whose tag was just read, and steps over it. */
  constructor(wire: Wire, parent: ScopeFrame, wanted: Wanted) {
    this.#wire = wire;
    this.parent = parent;
    this.head = wire.pos;
    const end = wire.enter(parent.end);
    this.start = wire.pos;
    this.end = end;
    for (let tag = wire.next(end); tag; tag = wire.next(end)) {
      if (tag === SPAN.attributes) {
        if (checkPair(wire, end, this.#matched ? undefined : wanted.keys)) this.#matched = true;
      } else if (tag === SPAN.traceId) this.#traceIdAt = scanId(wire, end, 16, 'trace_id');
      else if (tag === SPAN.spanId) this.#spanIdAt = scanId(wire, end, 8, 'span_id');
      else if (tag === SPAN.parentSpanId) this.#parentIdAt = scanId(wire, end, 8, 'parent_span_id');
      else if (tag === SPAN.name) this.#scanName(wanted.names);
      else if (tag === SPAN.status) this.#scanStatus(wire.enter(end));
      else if (tag === SPAN.flags) this.#remoteParent = hasRemoteParent(wire.fixed32());
      else if (tag === SPAN.events) checkAttributes(wire, end, EVENT.attributes);
      else if (tag === SPAN.links) checkAttributes(wire, end, LINK.attributes);
      else {
        if (tag === SPAN.startTime) this.#startAt = wire.pos;
        else if (tag === SPAN.endTime) this.#endAt = wire.pos;
        wire.pass(tag, end);
      }
    }
  }

  get hasIds(): boolean {
    return this.#traceIdAt !== ABSENT && this.#spanIdAt !== ABSENT;
  }

  get plain(): boolean {
    return !this.#matched && !this.parent.wanted;
  }

  get traceId(): string {
    this.#traceId ??= traceIds.read(this.#wire, this.#traceIdAt);
    return this.#traceId;
  }

  get spanId(): string {
    this.#spanId ??= spanIds.read(this.#wire, this.#spanIdAt);
    return this.#spanId;
  }

  get parentId(): string | undefined {
    if (this.#parentIdAt !== ABSENT) this.#parentId ??= spanIds.read(this.#wire, this.#parentIdAt);
    return this.#parentId;
  }

  get isLocalRoot(): boolean {
    return this.#parentIdAt === ABSENT || this.#remoteParent;
  }

  get name(): string {
    this.#name ??= shortName(this.#textAt(this.#nameAt));
    return this.#name;
  }

  get scope(): string {
    return this.parent.name;
  }

  get service(): string {
    return this.parent.parent.service;
  }

  get environment(): string | undefined {
    return this.parent.parent.environment;
  }

  get version(): string | undefined {
    return this.parent.parent.version;
  }

  get startMs(): number {
    return this.#startAt === ABSENT ? 0 : this.#wire.timeAt(this.#startAt);
  }

  get endMs(): number {
    return this.#endAt === ABSENT ? 0 : this.#wire.timeAt(this.#endAt);
  }

  get statusMessage(): string {
    return this.#textAt(this.#messageAt);
  }

  get(key: string): unknown {
    return this.#indexed().get(key);
  }

  keys(): Iterable<string> {
    return this.#indexed().keys();
  }

  exception(): SpanException | undefined {
    const last = this.#events().findLast((event) => eventName(this.#wire, ...event) === 'exception');
    if (!last) return undefined;
    const attributes = new Attributes(this.#wire, ...last, EVENT.attributes);
    return { type: attributes.text('exception.type'), message: attributes.text('exception.message') };
  }

  fromEvents(key: string): unknown {
    return this.#events()
      .map((event) => new Attributes(this.#wire, ...event, EVENT.attributes).get(key))
      .findLast((value) => value !== undefined);
  }

  #events(): [start: number, end: number][] {
    const wire = this.#wire;
    const events: [number, number][] = [];
    wire.pos = this.start;
    for (let tag = wire.next(this.end); tag; tag = wire.next(this.end)) {
      if (tag === SPAN.events) {
        const end = wire.enter(this.end);
        events.push([wire.pos, end]);
        wire.pos = end;
      } else wire.pass(tag, this.end);
    }
    return events;
  }

  #indexed(): Attributes {
    this.#attributes ??= new Attributes(this.#wire, this.start, this.end, SPAN.attributes);
    return this.#attributes;
  }

  #textAt(offset: number): string {
    if (offset === ABSENT) return '';
    this.#wire.pos = offset;
    return readText(this.#wire, this.end);
  }

  #scanName(names: TextSet): void {
    const wire = this.#wire;
    this.#nameAt = wire.pos;
    const end = wire.enter(this.end);
    this.#matched ||= names.has(wire.words, wire.pos, end);
    wire.pos = end;
  }

  #scanStatus(end: number): void {
    const wire = this.#wire;
    for (let tag = wire.next(end); tag; tag = wire.next(end)) {
      if (tag === STATUS.code) this.status = STATUSES[wire.uint32()] ?? 'unset';
      else {
        if (tag === STATUS.message) this.#messageAt = wire.pos;
        wire.pass(tag, end);
      }
    }
  }
}

/** Where the id's bytes are. An empty or all-zero id means that there is none. */
function scanId(wire: Wire, outerEnd: number, length: number, field: string): number {
  const end = wire.enter(outerEnd);
  const start = wire.pos;
  if (end !== start && end !== start + length) throw new OtlpError(`a span's ${field} is not ${length} bytes long`);
  wire.pos = end;
  for (let i = start; i < end; i++) if (wire.data[i] !== 0) return start;
  return ABSENT;
}

function eventName(wire: Wire, start: number, end: number): string {
  wire.pos = start;
  let name = '';
  for (let tag = wire.next(end); tag; tag = wire.next(end)) {
    if (tag === EVENT.name) name = readText(wire, end);
    else wire.pass(tag, end);
  }
  return name;
}
