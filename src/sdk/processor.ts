import type { Context } from '@opentelemetry/api';
import type { FallbackAlertOptions } from '../config/options.ts';
import { resolveConfig } from '../config/resolve.ts';
import { allDialects } from '../dialects/index.ts';
import { Engine } from '../engine/engine.ts';
import type { Status } from '../model/status.ts';
import { Annotator } from './annotator.ts';
import { Hangs } from './hangs.ts';
import { LiveSpans } from './live-spans.ts';
import { Meters } from './meters.ts';
import { OpenCalls } from './open-calls.ts';
import type { SdkSpan } from './sdk-span.ts';

/** Looking up the global meter provider is too slow for every call. */
const METER_CHECK_EVERY = 32;

/**
 * A span processor that finds fallbacks and undelivered questions, annotates their spans, and sends alerts. It exports
 * nothing, so keep your exporter's processor beside it. It never throws into the app, and never waits in a span hook.
 */
export class FallbackAlertProcessor {
  readonly #engine: Engine;
  readonly #spans: LiveSpans;
  readonly #annotator: Annotator;
  readonly #openCalls: OpenCalls;
  readonly #hangs: Hangs;
  readonly #meters: Meters;
  #told = 0;

  constructor(options: FallbackAlertOptions = {}) {
    const config = resolveConfig(options);
    const annotator = new Annotator(config.tracerProvider);
    const openCalls = new OpenCalls(allDialects(config.dialects));
    this.#openCalls = openCalls;
    const engine = new Engine(config, {
      annotate: (span, annotation, orMark) => annotator.annotate(span, annotation, orMark),
      inFlight: openCalls,
    });
    this.#engine = engine;
    this.#annotator = annotator;
    this.#spans = new LiveSpans(engine, openCalls);
    this.#hangs = new Hangs(engine, openCalls);
    this.#meters = new Meters(() => engine.metrics(), config.meterProvider);
  }

  /** Called by the SDK. */
  onStart(span: SdkSpan, parentContext: Context): void {
    if (this.#engine.stopped) return;
    try {
      this.#spans.start(span, parentContext);
      this.#hangs.watch();
    } catch (error) {
      this.#engine.failed(error);
    }
  }

  /** Called by the SDK from 2.3, before any processor's `onEnd`. */
  onEnding(span: SdkSpan): void {
    if (this.#engine.stopped) return;
    // A marker, or a span made in `onFinding`, ends while another is passing.
    const outer = this.#annotator.passing;
    this.#annotator.passing = span;
    try {
      const handled = this.#spans.end(span);
      if (handled === 'inspected') this.#engine.warnIfBlind();
      if (handled) {
        this.#engine.keepTime();
        if (this.#told++ % METER_CHECK_EVERY === 0) this.#meters.connect();
      }
    } catch (error) {
      this.#engine.failed(error);
    }
    this.#annotator.passing = outer;
  }

  /** Called by the SDK. It has work to do only where `onEnding` was not called. */
  onEnd(span: SdkSpan): void {
    this.onEnding(span);
  }

  /** What it has seen and done, as plain data for an admin route. With Redis, that may be half a minute old. */
  status(): Status {
    return this.#engine.status();
  }

  /** Sends the alerts that are due, within `flushTimeoutMs`. Await it before a serverless function returns. */
  forceFlush(): Promise<void> {
    this.#meters.release();
    return this.#engine.flush();
  }

  /** Also settles open turns and summaries. Calling it again is safe. */
  shutdown(): Promise<void> {
    this.#meters.release();
    this.#openCalls.clear();
    return this.#engine.shutdown();
  }
}
