/** An ended span, as the engine reads it, whichever way it came in. */
export interface SpanView {
  /** Lower-case hex. */
  readonly traceId: string;
  /** Lower-case hex. */
  readonly spanId: string;
  readonly parentId: string | undefined;
  /** The span has no parent, or its parent is in another process. */
  readonly isLocalRoot: boolean;
  readonly name: string;
  /** The name of the instrumentation scope. */
  readonly scope: string;
  /** The resource's `service.name`, or `unknown_service`. */
  readonly service: string;
  /** The resource's `deployment.environment.name`, or the older `deployment.environment`. */
  readonly environment?: string | undefined;
  /** The resource's `service.version`. */
  readonly version?: string | undefined;
  /** Milliseconds since the epoch, with a fraction. */
  readonly startMs: number;
  readonly endMs: number;
  readonly status: 'unset' | 'ok' | 'error';
  readonly statusMessage: string;
  /** One attribute: a string, number, boolean or an array of them. `undefined` if the span lacks it. */
  get(key: string): unknown;
  keys(): Iterable<string>;
  /** The last `exception` event, if any. */
  exception(): SpanException | undefined;
  /** One attribute of the last event that has it. */
  fromEvents?(key: string): unknown;
}

export interface SpanException {
  readonly type?: string;
  readonly message?: string;
}

/** A span that came over the wire or from a file. */
export interface ArrivedSpan extends SpanView {
  /** A reader sets this when the span matches nothing in the engine's `Interest`, which spares it every look-up. */
  readonly plain?: boolean;
}

/** What makes a span worth reading: any one of these attribute keys, span names or scopes. */
export interface Interest {
  readonly keys: ReadonlySet<string>;
  readonly names: ReadonlySet<string>;
  readonly scopes: Pick<ReadonlySet<string>, 'has'>;
}

/** What we add to a user's span. */
export interface Annotation {
  readonly attributes: Readonly<Record<string, string | number | boolean>>;
  /** Gives the span ERROR status with this message. Only set for a span whose status is unset. */
  readonly error?: string;
}

/** Enough of a span to name it in a finding and to hang a marker under it. */
export interface SpanRef {
  readonly service: string;
  readonly environment?: string | undefined;
  readonly traceId: string;
  readonly spanId: string;
  readonly endMs: number;
  /** False when head sampling kept the trace out of the backend. */
  readonly sampled: boolean;
}

/** A verdict that came after its span had passed. It becomes a zero-length child of that span, at `endMs`. */
export interface Marker extends SpanRef {
  readonly attributes: Annotation['attributes'];
}
