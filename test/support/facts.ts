import { resolveConfig } from '../../src/config/resolve.ts';
import { SpanReader } from '../../src/dialects/reader.ts';
import type { SpanView } from '../../src/model/span.ts';

export function spanOf(scope: string, name: string, attributes = {}, more: Partial<SpanView> = {}): SpanView {
  return {
    traceId: 't1',
    spanId: 's1',
    parentId: undefined,
    isLocalRoot: true,
    service: 'app',
    startMs: 0,
    endMs: 1_000,
    status: more.statusMessage === undefined ? 'unset' : 'error',
    statusMessage: '',
    scope,
    name,
    get: (key) => attributes[key],
    keys: () => Object.keys(attributes),
    exception: () => undefined,
    ...more,
  };
}

export function readerWith(options = {}) {
  const config = resolveConfig(options, {});
  return new SpanReader(config, config.log);
}

const reader = readerWith();

/** What the built-in dialects make of one span. A `statusMessage` gives it ERROR status. */
export function factsOf(...span: Parameters<typeof spanOf>) {
  return reader.read(spanOf(...span));
}

export function chat(model: string, more = {}) {
  return { 'gen_ai.operation.name': 'chat', 'gen_ai.request.model': model, ...more };
}
