import type { Attributes } from '@opentelemetry/api';
import type { Dispatch } from '../dialects/dispatch.ts';
import { type SdkSpan, scopeOf } from './sdk-span.ts';

/** Spelled out because V8 reads a constant key ten times as fast. A key that is not here is only slower to check. */
function hasUsualKey(attributes: Attributes): boolean {
  return (
    attributes['gen_ai.operation.name'] !== undefined ||
    attributes['gen_ai.request.model'] !== undefined ||
    attributes['gen_ai.response.model'] !== undefined ||
    attributes['gen_ai.conversation.id'] !== undefined ||
    attributes['session.id'] !== undefined ||
    attributes['ai.operationId'] !== undefined ||
    attributes['openinference.span.kind'] !== undefined
  );
}

function hasAny(attributes: Attributes, keys: readonly string[]): boolean {
  for (const key of keys) if (attributes[key] !== undefined) return true;
  return false;
}

/** Gives `Dispatch`'s answer straight from the SDK's span, which spares the host app's other spans a view and a read. */
export class Essentials {
  readonly #dispatch: Dispatch;
  readonly #otherKeys: readonly string[];

  constructor(dispatch: Dispatch) {
    this.#dispatch = dispatch;
    this.#otherKeys = dispatch.keys.filter((key) => !hasUsualKey({ [key]: true }));
  }

  /** False only for a span that no dialect is offered. */
  has(span: SdkSpan): boolean {
    const { attributes } = span;
    if (hasUsualKey(attributes) || hasAny(attributes, this.#otherKeys)) return true;
    const plan = this.#dispatch.planFor(scopeOf(span));
    return plan.everySpan || hasAny(attributes, plan.keys) || this.#dispatch.names.has(span.name);
  }

  /** For a span that is starting. Some libraries set nothing until later, and are known by their scope. */
  mayBeCall(span: SdkSpan): boolean {
    return span.attributes['gen_ai.request.model'] !== undefined || this.#dispatch.planFor(scopeOf(span)).everySpan;
  }
}
