import type { NamedRoute } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { keysUnder, text } from './attributes.ts';

export const STANDARD_SESSION_KEYS = ['gen_ai.conversation.id', 'session.id'];
export const OTHER_SESSION_KEYS = [
  'session_id',
  'langfuse.session.id',
  ...keysUnder(['traceloop.association.properties.'], ['session_id', 'thread_id', 'chat_id', 'conversation_id']),
];
export const AGENT_KEYS = ['gen_ai.agent.name', 'gen_ai.agent.id'];
export const PLATFORM_KEYS = ['fallback.platform', 'hermes.platform'];
export const PRIMARY_KEY = 'fallback.primary';

/** What a scrubber leaves in place of every id, such as Logfire's `[Scrubbed due to 'session']`. */
const SCRUBBED = /^(?:[[<]?(?:scrubbed due to .*|redacted|filtered|masked)[\]>]?|\*+)$/i;

/** The first of these attributes that tells one session from another. */
export function sessionIn(span: SpanView, keys: readonly string[]): string | undefined {
  for (const key of keys) {
    const session = text(span, key);
    if (session !== undefined && !SCRUBBED.test(session)) return session;
  }
  return undefined;
}

/** `provider/model`, or a model alone. The first slash ends the provider. */
export function primaryIn(span: SpanView): NamedRoute | undefined {
  const named = text(span, PRIMARY_KEY)?.trim();
  if (!named) return undefined;
  const slash = named.indexOf('/');
  return { provider: named.slice(0, Math.max(slash, 0)) || undefined, model: named.slice(slash + 1) || undefined };
}
