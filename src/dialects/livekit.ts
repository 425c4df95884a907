import type { LibraryDialect } from '../model/dialect.ts';
import { readGenAi } from './gen-ai.ts';

/** They name the primary as the model asked for, and the fallback as the one that answered. */
const AROUND_A_REQUEST = new Set(['llm_node', 'llm_fallback_adapter', 'llm_request_run']);
const HOST = /^(?:[^/]+\.[a-z]{2,}|.+:\d+)$/;

/** LiveKit Agents. Only `llm_request` is a call, and its provider is often the server's host. */
export const liveKit: LibraryDialect = {
  name: 'livekit',
  onlyScopes: /^livekit/,
  keys: ['lk.retry_count', 'lk.llm_metrics', 'lk.function_tools'],
  read(span) {
    if (AROUND_A_REQUEST.has(span.name)) return {};
    const facts = readGenAi(span);
    const call = facts?.call;
    if (!call?.provider || !HOST.test(call.provider)) return facts;
    return { call: { ...call, provider: undefined, address: `http://${call.provider}`, sporadicAddress: true } };
  },
};
