import { isLoopback, providerAt, type Server } from './hosts.ts';
import { formOf } from './model-form.ts';
import { hasFamily } from './model-names.ts';
import { providerKey, UNKNOWN_PROVIDER } from './providers.ts';

/** Instrumentations name the client library, and these clients reach every host that speaks their API. */
const CLIENTS = new Set(['openai', 'anthropic']);
/** The names that only a model's maker gives out. An open model's name says nothing of who serves it. */
const MAKERS: readonly (readonly [RegExp, string])[] = [
  [
    /^(?:[a-z-]+\.)?(?:anthropic|amazon|meta|mistral|cohere|ai21|deepseek|openai|qwen)\.[a-z]|^arn:aws:bedrock:/,
    'aws.bedrock',
  ],
  [/^(?:ft:)?(?:gpt-(?!oss)|chatgpt-|o\d|text-embedding-(?:3|ada)|dall-e)/, 'openai'],
  [/^claude-[^@]*$/, 'anthropic'],
  [/^(?:models\/)?gemini-/, 'gemini'],
  [/^grok-/, 'xai'],
  [/^deepseek-(?:chat|reasoner)$/, 'deepseek'],
  [/^(?:mi[ns]\w*|code|dev|magi|pix)s?tral-[\w-]*(?:latest|\d{4})$/, 'mistral'],
];

export function makerOf(model: string): string | undefined {
  return MAKERS.find(([pattern]) => pattern.test(model))?.[1];
}

/** The provider, as far as the spans prove it: a well-known server outranks the client that called it. */
export function provenProvider(provider: string, server: Server): string {
  return CLIENTS.has(provider) || provider === UNKNOWN_PROVIDER ? (providerAt(server) ?? provider) : provider;
}

/**
 * The provider as a person would name it. It may be a guess from the model's name, so it is for showing, and never for
 * telling routes apart.
 * @param inDoubt Another model answered than the one asked for, so that the provider named may be the wrong one.
 */
export function shownProvider(provider: string, model: string, server: Server, inDoubt: boolean): string {
  const proven = provenProvider(provider, server);
  if (proven !== provider) return proven;
  const maker = makerOf(model);
  const host = server.address !== undefined && !isLoopback(server.address) ? server.address : undefined;
  if (provider === UNKNOWN_PROVIDER) return maker ?? host ?? provider;
  if (!CLIENTS.has(provider))
    return inDoubt && providerKey(provider) === 'gemini' && maker && maker !== 'gemini' ? maker : provider;
  if (maker === provider || (providerAt(server) === provider && !inDoubt)) return provider;
  // LiteLLM and the frameworks built on it put the provider before the model, and so do gateways.
  if (model.startsWith(`${provider}/`)) return host ?? provider;
  const isForeign = maker !== undefined || formOf(model).hasVendor || isOthersFamily(model, provider);
  if (!isForeign) return provider;
  return (inDoubt ? (maker ?? host) : (host ?? maker)) ?? `${provider}-compatible`;
}

function isOthersFamily(model: string, client: string): boolean {
  const { words } = formOf(model);
  const own = client === 'openai' ? /^(gpt|o|codex|whisper)$/ : /^claude$/;
  return hasFamily(words[0]) && (!own.test(words[0] ?? '') || words.includes('oss'));
}
