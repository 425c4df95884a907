import { remembered } from '../common/remembered.ts';

const MAX_NAME_LENGTH = 200;

const BY_OPERATION: readonly (readonly [RegExp, string])[] = [
  [/embed/i, 'embeddings'],
  [/image/i, 'images'],
  [/rerank/i, 'rerank'],
  [/speech|tts/i, 'speech'],
  [/transcri/i, 'transcription'],
  [/moderat/i, 'moderation'],
  [/video/i, 'video'],
];
const BY_MODEL: readonly (readonly [RegExp, string])[] = [
  [/rerank/i, 'rerank'],
  [/embed|\b(bge|gte|e5|minilm|voyage)-/i, 'embeddings'],
  [/\b(image|imagen|dall-e|flux|sdxl|stable-diffusion|nova-canvas)\b/i, 'images'],
  [/\btts\b/i, 'speech'],
  [/whisper|transcribe/i, 'transcription'],
  [/-moderation/i, 'moderation'],
  [/\b(sora|veo|nova-reel)\b/i, 'video'],
];

function matcher(rules: typeof BY_MODEL): (name: string | undefined) => string | undefined {
  const match = remembered((name) => rules.find(([pattern]) => pattern.test(name))?.[1] ?? '');
  return (name) => (name === undefined || name.length > MAX_NAME_LENGTH ? undefined : match(name) || undefined);
}

const byOperation = matcher(BY_OPERATION);
const byModel = matcher(BY_MODEL);

/** The type of work, by the operation's name or else the model's. Chat, completions and responses are all `text`. */
export function workOf(operation: string | undefined, model: string | undefined): string {
  return (operation === 'chat' ? undefined : byOperation(operation)) ?? byModel(model) ?? 'text';
}
