import {
  type Attributes,
  type Context,
  context,
  diag,
  type Span,
  SpanStatusCode,
  type Tracer,
  trace,
} from '@opentelemetry/api';
import { CLARIFY_KEYS, DELIVERY_SPAN, SEND_SPAN } from '../common/clarify-names.ts';
import { SCOPE_NAME } from '../common/names.ts';
import type { Question, SendVia } from '../model/clarify.ts';
import type { DeliverClarifyOptions } from './options.ts';
import { type Delivery, deliveryStatusMessage, isFailure, type Send, sendStatusMessage } from './sends.ts';

type DeliveryEvent = 'clarify.ack_window_elapsed' | 'clarify.late_failure' | 'clarify.text_fallback';

export interface SendSpan {
  /** Runs a sender with this span active, so that its requests nest under it. */
  run<T>(sender: () => T): T;
  /** Keeps only the class of the error. Its message may quote the question, or a URL that holds a token. */
  threw(error: unknown): void;
  end(send: Send): void;
}

/** The `clarify.delivery` span of one question, and its `clarify.send` children. */
export class DeliverySpans {
  readonly #tracer: Tracer;
  readonly #shared: Attributes;
  readonly #span: Span | undefined;
  readonly #context: Context;

  constructor(options: DeliverClarifyOptions, ackWindowMs: number) {
    const { sessionId, kind, tracerProvider = trace.getTracerProvider() } = options;
    this.#tracer = tracerProvider.getTracer(SCOPE_NAME);
    this.#shared = {
      ...(sessionId && { 'session.id': String(sessionId) }),
      ...(kind && { [CLARIFY_KEYS.kind]: kind }),
      [CLARIFY_KEYS.ackWindowMs]: ackWindowMs,
    };
    [this.#span, this.#context] = this.#start(DELIVERY_SPAN, {}, context.active());
  }

  mark(event: DeliveryEvent, via: SendVia): void {
    this.#span?.addEvent(event, { [CLARIFY_KEYS.via]: via });
  }

  startSend(via: SendVia): SendSpan {
    const [span, active] = this.#start(SEND_SPAN, { [CLARIFY_KEYS.via]: via }, this.#context);
    return {
      run: (sender) => context.with(active, sender),
      threw: (error) => span?.setAttribute('error.type', error instanceof Error ? error.constructor.name : '_OTHER'),
      end({ status, late, cause }) {
        const failure = isFailure(status) && { [CLARIFY_KEYS.lateFailure]: late, [CLARIFY_KEYS.cause]: cause };
        endSpan(span, { [CLARIFY_KEYS.result]: status, ...failure }, sendStatusMessage(status));
      },
    };
  }

  end(question: Question & Delivery): void {
    const attributes = {
      [CLARIFY_KEYS.disposition]: question.disposition,
      [CLARIFY_KEYS.outcome]: question.outcome,
      [CLARIFY_KEYS.fallback]: question.fallback,
      [CLARIFY_KEYS.lateFailure]: question.lateFailure,
    };
    endSpan(this.#span, attributes, deliveryStatusMessage(question));
  }

  #start(name: string, attributes: Attributes, parent: Context): [Span | undefined, Context] {
    const span = shielded(() =>
      this.#tracer.startSpan(name, { attributes: { ...this.#shared, ...attributes } }, parent),
    );
    return [span, span ? trace.setSpan(parent, span) : parent];
  }
}

function endSpan(span: Span | undefined, attributes: Attributes, error: string | undefined): void {
  span?.setAttributes(attributes);
  if (error) span?.setStatus({ code: SpanStatusCode.ERROR, message: error });
  shielded(() => span?.end());
}

/** A span processor's error escapes from starting or ending a span, and must not cost the user an answer. */
function shielded<T>(step: () => T): T | undefined {
  try {
    return step();
  } catch (error) {
    diag.error('deliverClarify: a span processor threw', error);
    return undefined;
  }
}
