import { remembered } from '../common/remembered.ts';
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

/** The rules below read any key of a span that they are shown. These get a span shown to them in any order of arrival. */
export const LIKELY_CONTEXT_KEYS = ['conversation.id', 'conversation_id', 'sessionId', 'turn.number'];

const SESSION_ID = /(?:^|[._:-])(?:session|conversation|thread|chat)[._-]?id$/i;
/** Sessions of a protocol, a database or a tracing tool, and the threads of a process. */
const OTHER_KIND =
  /^(?:mcp|db|http|rpc|tls|process|messaging|browser|langsmith\.trace)\.|^thread\.id$|parent|previous/i;
const TURN_NAME = /(?:^|[._ ])turn$/i;
const TURN_KEYS = ['turn.number', 'turn.id'];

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

const sessionKeyOrNone = remembered((key) => (SESSION_ID.test(key) && !OTHER_KIND.test(key) ? key : ''));

/** The session under a key that no dialect declares, such as `acme.conversation.id`. */
export function sessionByName(span: SpanView): string | undefined {
  for (const key of span.keys()) {
    // A thread that is a number is the operating system's.
    if (!sessionKeyOrNone(key) || (typeof span.get(key) === 'number' && /thread/i.test(key))) continue;
    const session = sessionIn(span, [key]);
    if (session !== undefined) return session;
  }
  return undefined;
}

/** The name alone is not enough: some libraries call each step of an agent's loop a turn. */
export function isTurn(span: SpanView): boolean {
  if (!TURN_NAME.test(span.name)) return false;
  return span.get('gen_ai.operation.name') === 'invoke_agent' || TURN_KEYS.some((key) => span.get(key) !== undefined);
}

/** `provider/model`, or a model alone. The first slash ends the provider. */
export function primaryIn(span: SpanView): NamedRoute | undefined {
  const named = text(span, PRIMARY_KEY)?.trim();
  if (!named) return undefined;
  const slash = named.indexOf('/');
  return { provider: named.slice(0, Math.max(slash, 0)) || undefined, model: named.slice(slash + 1) || undefined };
}
