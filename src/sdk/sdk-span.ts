import { type Attributes, type HrTime, type SpanContext, type SpanStatus, TraceFlags } from '@opentelemetry/api';
import { ENVIRONMENT_KEYS, UNKNOWN_SERVICE } from '../common/names.ts';
import type { SpanException, SpanView } from '../model/span.ts';

/** The part of the SDK's span that is read here. It fits SDK 1.x, 2.x and 3.x, so that none of them is a dependency. */
export interface SdkSpan {
  readonly name: string;
  readonly attributes: Attributes;
  readonly status: SpanStatus;
  readonly startTime: HrTime;
  readonly endTime: HrTime;
  readonly events: readonly { readonly name: string; readonly attributes?: Attributes }[];
  readonly resource: SdkResource;
  spanContext(): SpanContext;
  /** From 2.0. */
  readonly parentSpanContext?: SpanContext;
  readonly instrumentationScope?: { readonly name: string };
  /** Before 2.0. */
  readonly parentSpanId?: string;
  readonly instrumentationLibrary?: { readonly name: string };
}

interface SdkResource {
  readonly attributes: Attributes;
  readonly asyncAttributesPending?: boolean;
  getRawAttributes?(): [string, unknown][];
}

const STATUSES = ['unset', 'ok', 'error'] as const;

export const toMs = (time: HrTime): number => time[0] * 1e3 + time[1] / 1e6;

export function startOf(span: SdkSpan): number {
  return toMs(span.startTime);
}

export function isSampled(span: SdkSpan): boolean {
  return (span.spanContext().traceFlags & TraceFlags.SAMPLED) !== 0;
}

export function scopeOf(span: SdkSpan): string {
  return (span.instrumentationScope ?? span.instrumentationLibrary)?.name ?? '';
}

type Origin = Pick<SpanView, 'service' | 'environment' | 'version'>;

const origins = new WeakMap<SdkResource, Origin>();

function originOf({ resource }: SdkSpan): Origin {
  let origin = origins.get(resource);
  if (!origin) {
    // While detectors are at work, reading `attributes` logs an error. These names are seldom theirs to find.
    const raw = resource.asyncAttributesPending ? resource.getRawAttributes?.() : undefined;
    const read = (name: string): string | undefined =>
      (raw
        ? raw.find(([key, value]) => key === name && typeof value === 'string')?.[1]
        : resource.attributes[name]
      )?.toString();
    origin = {
      service: read('service.name') ?? UNKNOWN_SERVICE,
      environment: ENVIRONMENT_KEYS.map(read).find(Boolean),
      version: read('service.version'),
    };
    origins.set(resource, origin);
  }
  return origin;
}

/** A live view: for a span that is still open it shows what has been set so far. */
export class SdkSpanView implements SpanView {
  readonly #span: SdkSpan;
  readonly #attributes: Attributes;
  readonly name: string;
  readonly scope: string;
  readonly isLocalRoot: boolean;

  readonly #endMs: number | undefined;
  #origin: Origin | undefined;

  /** `endMs` is for a span that will never end. */
  constructor(span: SdkSpan, isLocalRoot: boolean, endMs?: number) {
    this.#endMs = endMs;
    this.#span = span;
    this.#attributes = span.attributes;
    this.name = span.name;
    this.scope = scopeOf(span);
    this.isLocalRoot = isLocalRoot;
  }

  get traceId(): string {
    return this.#span.spanContext().traceId;
  }

  get spanId(): string {
    return this.#span.spanContext().spanId;
  }

  get parentId(): string | undefined {
    return this.#span.parentSpanContext?.spanId ?? this.#span.parentSpanId;
  }

  get service(): string {
    this.#origin ??= originOf(this.#span);
    return this.#origin.service;
  }

  get environment(): string | undefined {
    this.#origin ??= originOf(this.#span);
    return this.#origin.environment;
  }

  get version(): string | undefined {
    this.#origin ??= originOf(this.#span);
    return this.#origin.version;
  }

  get startMs(): number {
    return toMs(this.#span.startTime);
  }

  get endMs(): number {
    return this.#endMs ?? toMs(this.#span.endTime);
  }

  get status(): SpanView['status'] {
    return STATUSES[this.#span.status.code] ?? 'unset';
  }

  get statusMessage(): string {
    return String(this.#span.status.message ?? '');
  }

  get(key: string): unknown {
    return this.#attributes[key];
  }

  keys(): Iterable<string> {
    return Object.keys(this.#attributes);
  }

  fromEvents(key: string): unknown {
    return this.#span.events.findLast(({ attributes }) => attributes?.[key] !== undefined)?.attributes?.[key];
  }

  exception(): SpanException | undefined {
    const attributes = this.#span.events.findLast((event) => event.name === 'exception')?.attributes;
    return (
      attributes && {
        type: attributes['exception.type']?.toString(),
        message: attributes['exception.message']?.toString(),
      }
    );
  }
}

/** A view of nothing but attributes, which is all that is kept of an ended span that held no call. */
export function leftoverView(attributes: Attributes): SdkSpanView {
  return new SdkSpanView({ name: '', attributes, status: { code: 0 }, events: [] } as unknown as SdkSpan, false);
}
