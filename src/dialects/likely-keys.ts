import type { SpanView } from '../model/span.ts';
import { text } from './attributes.ts';
import { sessionByName } from './context.ts';

/** The attribute keys under which a span that no dialect knows seems to describe a model call. */
export interface LikelyKeys {
  readonly model: string;
  readonly provider?: string;
  readonly session?: string;
}

const MODEL_KEY = /(?:model(?:[._-]?(?:name|id))?|engine|deployment(?:[._-]?name)?)$/i;
const PROVIDER_KEY = /(?:provider|vendor)(?:[._-]?(?:name|id))?$/i;
const SESSION_KEY = /(?:session|conversation|conv|chat|dialog(?:ue)?|room)(?:[._-]?(?:id|key|name|uuid))?$/i;
const TOKENS_KEY = /(?:prompt|completion|input|output|total)[._-]?tokens|tokens?[._-]?(?:count|usage|in|out)/i;
const LLM_NAME =
  /\b(?:gpt|o[134]\b|claude|gemini|gemma|llama|mi[sx]tral|deepseek|qwen|grok|kimi|glm|command-|nova-|phi-?\d|sonar)/i;
const LLM_WORDS =
  /llm|(?:\b|_)(?:gen_?)?ai(?:\b|_)|chat|complet|generat|inference|predict|prompt|model[._ -]?(?:call|request)/i;
/** A longer key is not one that anyone typed, and may hold content. */
const MAX_KEY = 80;

/** A key that may name the session, though no rule takes it for that. */
export function likelySessionKey(span: SpanView): string | undefined {
  for (const key of span.keys()) {
    if (key.length <= MAX_KEY && SESSION_KEY.test(key) && text(span, key) !== undefined) return key;
  }
  return undefined;
}

/** A `model` alone may be a phone's or a table's, so it takes token counts, or a known model's name in the right company. */
export function likelyKeys(span: SpanView): LikelyKeys | undefined {
  const keys = [...span.keys()].filter((key) => key.length <= MAX_KEY);
  const holdsText = (key: string): boolean => typeof span.get(key) === 'string';
  const modelKeys = keys.filter((key) => MODEL_KEY.test(key) && holdsText(key));
  if (modelKeys.length === 0) return undefined;

  const known = modelKeys.find((key) => LLM_NAME.test(String(span.get(key)).slice(0, 200)));
  const provider = keys.find((key) => PROVIDER_KEY.test(key) && holdsText(key));
  const inCompany =
    known !== undefined && (provider !== undefined || LLM_WORDS.test(`${span.scope} ${span.name} ${known}`));
  const model = known ?? modelKeys[0];
  if (model === undefined || !(inCompany || keys.some((key) => TOKENS_KEY.test(key)))) return undefined;
  return { model, provider, session: sessionByName(span) === undefined ? likelySessionKey(span) : undefined };
}
