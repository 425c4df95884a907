import type { LibraryDialect } from '../model/dialect.ts';
import { readGenAi } from './gen-ai.ts';
import { GEN_AI_USAGE, usageOf } from './usage.ts';

/** OpenLIT. The span of a failed call may have no attribute at all, so that only its scope and name tell of it. */
export const openLit: LibraryDialect = {
  name: 'openlit',
  onlyScopes: /^openlit\.instrumentation\./,
  everySpan: true,
  keys: ['gen_ai.sdk.version'],
  read(span) {
    const facts = readGenAi(span);
    const call = facts?.call;
    if (!call) return facts;
    call.provider ??= span.scope.split('.')[2];
    call.sporadicAddress = true;
    if (call.provider === 'anthropic') call.usage = usageOf(span, GEN_AI_USAGE, true);
    return facts;
  },
};
