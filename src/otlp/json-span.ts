import type { ArrivedSpan, SpanException, SpanView } from '../model/span.ts';
import { hasRemoteParent, STATUSES } from './common.ts';
import { lastException, type Resource, statusOf } from './json.ts';
import { readString, readValue, walkAttributes } from './json-attributes.ts';
import { digitsEnd, type JsonCursor } from './json-cursor.ts';
import { ABSENT, type Layout } from './json-layout.ts';
import { KeyIndex } from './key-index.ts';
import { type Fields, text } from './shapes.ts';
import { IdCache, Spelling } from './strings.ts';

/** A resource or scope may come after its spans in the text, so this is filled in as they turn up. */
export interface JsonScope {
  readonly group: { resource: Resource };
  name: string;
  wanted: boolean;
}

const traceIds = new IdCache(32, 'hex');
const spanIds = new IdCache(16, 'hex');

/** Nearly every status is one of these, which need no parsing. */
const BARE_STATUSES = [{}, ...STATUSES.map((_, code) => ({ code }))].map((status) => ({
  status,
  spelling: new Spelling(JSON.stringify(status)),
}));

/**
 * A span left where it lies in its OTLP/JSON request, whose fields are decoded when they are read. It must tell just
 * what `ParsedSpan` would.
 */
export class JsonSpan implements ArrivedSpan {
  /** Where its object begins. */
  readonly start: number;
  readonly #cursor: JsonCursor;
  readonly #at: Layout;
  readonly #scope: JsonScope;
  #traceId: string | undefined;
  #spanId: string | undefined;
  #parentId: string | undefined;
  #name: string | undefined;
  #status: Fields | undefined;
  #index: KeyIndex | undefined;

  constructor(cursor: JsonCursor, start: number, layout: Layout, scope: JsonScope) {
    this.start = start;
    this.#cursor = cursor;
    this.#at = layout;
    this.#scope = scope;
    this.#index = layout.index;
  }

  get plain(): boolean {
    return !this.#at.index && !this.#at.hasWantedName && !this.#scope.wanted;
  }

  get traceId(): string {
    this.#traceId ??= traceIds.read(this.#cursor, this.#at.traceId);
    return this.#traceId;
  }

  get spanId(): string {
    this.#spanId ??= spanIds.read(this.#cursor, this.#at.spanId);
    return this.#spanId;
  }

  get parentId(): string | undefined {
    if (this.#at.parentId !== ABSENT) this.#parentId ??= spanIds.read(this.#cursor, this.#at.parentId);
    return this.#parentId;
  }

  get isLocalRoot(): boolean {
    return this.#at.parentId === ABSENT || hasRemoteParent(this.#integer(this.#at.flags));
  }

  get name(): string {
    if (this.#name === undefined && this.#at.name !== ABSENT) {
      this.#cursor.pos = this.#at.name;
      this.#cursor.string();
      this.#name = readString(this.#cursor);
    }
    return this.#name ?? '';
  }

  get scope(): string {
    return this.#scope.name;
  }

  get service(): string {
    return this.#scope.group.resource.service;
  }

  get environment(): string | undefined {
    return this.#scope.group.resource.environment;
  }

  get startMs(): number {
    return this.#integer(this.#at.startTime) / 1e6;
  }

  get endMs(): number {
    return this.#integer(this.#at.endTime) / 1e6;
  }

  get status(): SpanView['status'] {
    return statusOf(this.#readStatus().code);
  }

  get statusMessage(): string {
    return text(this.#readStatus().message);
  }

  get(key: string): unknown {
    const valueAt = this.#indexed().find(key);
    return valueAt === ABSENT ? undefined : readValue(this.#cursor, valueAt);
  }

  keys(): string[] {
    return this.#indexed().keys();
  }

  exception(): SpanException | undefined {
    return this.#at.events === ABSENT ? undefined : lastException(this.#cursor.parse(this.#at.events) as Fields[]);
  }

  /** In two parts, of which the first stays exact until the year 2106, so that a time is rounded only once. */
  #integer(at: number): number {
    if (at === ABSENT) return 0;
    const { data } = this.#cursor;
    const end = digitsEnd(data, at);
    const split = Math.max(at, end - 9);
    const high = digitsValue(data, at, split);
    return high < 2 ** 32 ? high * 1e9 + digitsValue(data, split, end) : Number(data.toString('latin1', at, end));
  }

  #readStatus(): Fields {
    const at = this.#at.status;
    if (at === ABSENT) return {};
    this.#status ??=
      BARE_STATUSES.find(({ spelling }) => spelling.isAt(this.#cursor, at))?.status ??
      (this.#cursor.parse(at) as Fields);
    return this.#status;
  }

  #indexed(): KeyIndex {
    if (!this.#index) {
      this.#index = new KeyIndex(this.#cursor);
      this.#cursor.pos = this.#at.attributes;
      if (this.#at.attributes !== ABSENT) walkAttributes(this.#cursor, undefined, this.#index);
    }
    return this.#index;
  }
}

function digitsValue(data: Buffer, start: number, end: number): number {
  let value = 0;
  for (let at = start; at < end; at++) value = 10 * value + ((data[at] as number) - 0x30);
  return value;
}
