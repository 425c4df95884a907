import { remembered } from '../common/remembered.ts';

/** The AI SDK appends the API to the provider, as in `openai.responses`. Which API is used is not a change of route. */
const API_SUFFIX =
  /\.(chat|responses|messages|completions?|embeddings?|text-?embedding|images?|speech|transcription|reranking|generative-ai)$/;

/** Providers that instrumentations, or versions of the conventions, spell in several ways. */
const SPELLINGS: readonly [RegExp, string][] = [
  [/^(az|azure)(ai)?(openai)?$/, 'azure'],
  [/^(az|azure)ai(inference)?$/, 'azureai'],
  [/^(gcp|google)?vertex(ai)?(beta)?$/, 'vertex'],
  [/^(gcp|google)?(gemini|genai|generativeai|gla|aistudio)$|^google(ai)?$/, 'gemini'],
  [/^(aws|amazon)?bedrock(converse)?$|^aws$/, 'bedrock'],
  [/^mistral(ai)?$/, 'mistral'],
  [/^together(ai)?$/, 'together'],
  [/^(vercel)?(ai)?gateway$|^vercel$/, 'vercel'],
  [/^moonshot(ai)?$/, 'moonshot'],
  [/^fireworks(ai)?$/, 'fireworks'],
];

/** Agent frameworks that write their own name where the provider goes. */
const FRAMEWORK =
  /^(strands|gcp\.vertex\.agent|(google[._-])?adk$|(microsoft\.)?(agent[._-]framework|extensions\.ai)|semantic[._-]?kernel|lang(chain|graph)|llama[._-]?index|crew[._-]?ai|autogen|ag2$|agno$|haystack|dspy|smolagents|pydantic[._-]ai|spring[._-]ai|mastra|genkit|openai[._-]agents|vercel\.ai$)/;

export const UNKNOWN_PROVIDER = 'unknown';

/** The provider that a span names, without what is no part of its name. */
export function providerName(spelled: string | undefined): string {
  return bareName(spelled ?? '');
}

const bareName = remembered((spelled) => {
  const name = spelled.trim().toLowerCase().replace(API_SUFFIX, '');
  return !name || FRAMEWORK.test(name) ? UNKNOWN_PROVIDER : name;
});

/** Equal for every spelling of one provider. */
export const providerKey = remembered((name) => {
  const letters = name.replace(/[\s._-]/g, '');
  return SPELLINGS.find(([pattern]) => pattern.test(letters))?.[1] ?? letters;
});

/** An unknown provider may be any. */
export function sameProvider(a: string, b: string): boolean {
  return a === b || a === UNKNOWN_PROVIDER || b === UNKNOWN_PROVIDER || providerKey(a) === providerKey(b);
}
