import type { Dialect } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { text } from './attributes.ts';
import { genAiCall } from './gen-ai.ts';
import { OPEN_INFERENCE_USAGE } from './openinference.ts';
import { usageOf } from './usage.ts';

const AGENT = 'hermes-agent';

function isHermes(span: SpanView): boolean {
  if (span.scope.startsWith('hermes-otel')) return true;
  // Under another scope, as in a fork of the plugin, its spans are known by their names and keys.
  const { name } = span;
  if (name === 'agent') return span.get('hermes.session.kind') !== undefined;
  if (name.startsWith('api.')) return name.slice(4) === span.get('llm.model_name');
  return name.startsWith('llm.') && name.slice(4) === span.get('llm.model_name') && !!span.get('traceloop.span.kind');
}

/** The hermes-otel plugin. Only `api.*` spans are calls: `agent` and `llm.*` hold the platform where a provider goes. */
export const hermes: Dialect = {
  name: 'hermes-otel',
  read(span) {
    if (!isHermes(span)) return undefined;
    const platform = text(span, 'hermes.platform');
    if (!span.name.startsWith('api.')) {
      const isTurn = span.name === 'agent' || span.name.startsWith('llm.');
      return { platform: platform ?? (isTurn ? text(span, 'llm.provider') : undefined) };
    }
    const call = genAiCall(span, 'chat');
    call.provider ??= text(span, 'llm.provider');
    call.requestModel ??= text(span, 'llm.model_name');
    call.finishReason ??= text(span, 'llm.response.finish_reason');
    call.usage = usageOf(span, OPEN_INFERENCE_USAGE) ?? call.usage;
    const source = text(span, 'hermes.query_source');
    // Titles and compression share the session, on models of their own.
    if (source === 'auxiliary') call.work = 'auxiliary';
    else call.oneLoop = source !== 'subagent';
    // Naming the agent here spares the wait for the turn's root, which may be an hour away.
    return { call, platform, agent: source === 'subagent' ? source : AGENT };
  },
};
