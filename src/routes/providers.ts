/** The AI SDK appends the API to the provider, as in `openai.responses`. Which API is used is not a change of route. */
const API_SUFFIX =
  /\.(chat|responses|messages|completions?|embeddings?|text-?embedding|images?|speech|transcription|reranking|generative-ai)$/;

/** Providers that instrumentations, or versions of the conventions, spell in several ways. */
const SPELLINGS: readonly [RegExp, string][] = [
  [/^(az|azure)(ai)?(openai)?$/, 'azure'],
  [/^(az|azure)ai(inference)?$/, 'azureai'],
  [/^(gcp|google)?vertex(ai)?(beta)?$/, 'vertex'],
  [/^(gcp|google)?(gemini|genai|generativeai|gla)$|^google$/, 'gemini'],
  [/^(aws|amazon)?bedrock(converse)?$|^aws$/, 'bedrock'],
  [/^mistral(ai)?$/, 'mistral'],
  [/^together(ai)?$/, 'together'],
  [/^fireworks(ai)?$/, 'fireworks'],
];

const UNKNOWN_PROVIDER = 'unknown';

/** The provider as findings show it. */
export function providerName(spelled: string | undefined): string {
  return spelled?.trim().toLowerCase().replace(API_SUFFIX, '') || UNKNOWN_PROVIDER;
}

/** Equal for every spelling of one provider. */
export function providerKey(name: string): string {
  const letters = name.replace(/[\s._-]/g, '');
  return SPELLINGS.find(([pattern]) => pattern.test(letters))?.[1] ?? letters;
}

/** An unknown provider may be any. */
export function sameProvider(a: string, b: string): boolean {
  return a === b || a === UNKNOWN_PROVIDER || b === UNKNOWN_PROVIDER || providerKey(a) === providerKey(b);
}
