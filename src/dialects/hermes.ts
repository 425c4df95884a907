import type { Dialect, SpanFacts } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { text } from './attributes.ts';
import { isSuperseded } from './clarify-hermes.ts';
import { genAiCall } from './gen-ai.ts';
import { OPEN_INFERENCE_USAGE } from './openinference.ts';
import { costOf, usageOf } from './usage.ts';

const AGENT = 'hermes-agent';
const COST_KEYS = ['hermes.cost.usage'];
/** Before version 1 the plugin wrote the platform where the provider goes. These are known not to be providers. */
const PLATFORMS = new Set(
  `cli tui cron acp api_server webhook telegram discord slack whatsapp signal matrix mattermost email sms homeassistant
   dingtalk feishu wecom weixin bluebubbles qqbot teams line irc google_chat`.split(/\s+/),
);
/** How Hermes asks a copy of the agent to review its memory and skills, in the user's session and on any model. */
const REVIEW =
  /"Review the conversation above and (?:consider saving to memory|update the skill library|update two things)/;

function isHermes(span: SpanView): boolean {
  if (span.scope.startsWith('hermes-otel')) return true;
  // Under another scope, as in a fork of the plugin, its spans are known by their names and keys.
  const { name } = span;
  if (name === 'agent') return span.get('hermes.session.kind') !== undefined;
  if (!name.startsWith('api.') && !name.startsWith('llm.')) return false;
  return (
    name.slice(4) === span.get('llm.model_name') &&
    (name[0] === 'a' || !!(span.get('traceloop.span.kind') ?? span.get('session_id')))
  );
}

/** The name of the side task that a call does in the user's session, on a model of its own. */
function sideTaskOf(span: SpanView, source: string | undefined): string | undefined {
  if (source === 'auxiliary') return text(span, 'hermes.auxiliary.task') ?? AGENT;
  return REVIEW.test(text(span, 'input.value') ?? '') ? 'background_review' : undefined;
}

function readRequest(span: SpanView): SpanFacts {
  const call = genAiCall(span, 'chat', usageOf(span, OPEN_INFERENCE_USAGE));
  call.provider ??= text(span, 'llm.provider');
  call.requestModel ??= text(span, 'llm.model_name');
  call.finishReason ??= text(span, 'llm.response.finish_reason');
  call.costUsd ??= costOf(span, COST_KEYS);
  const source = text(span, 'hermes.query_source');
  const task = sideTaskOf(span, source);
  if (task !== undefined) return { call: { ...call, work: 'auxiliary' }, agent: task };
  call.oneLoop = source !== 'subagent';
  // Naming the agent here spares the wait for the turn's root, which may be an hour away.
  return { call, agent: source === 'subagent' ? source : AGENT };
}

/** The hermes-otel plugin. Only `api.*` spans are calls, though `agent` and `llm.*` name a model too. */
export const hermes: Dialect = {
  name: 'hermes-otel',
  read(span) {
    if (!isHermes(span)) return undefined;
    if (span.name.startsWith('api.') && !isSuperseded(span)) return readRequest(span);
    const named = text(span, 'llm.provider');
    const isPlatform = span.name === 'agent' || PLATFORMS.has(named ?? '');
    return { platform: text(span, 'hermes.platform') ?? (isPlatform ? named : undefined) };
  },
};
