const MAX_NAMES = 1_000;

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

/** An app uses a handful of names, so each is matched once. */
function remembered(rules: typeof BY_MODEL): (name: string | undefined) => string | undefined {
  const known = new Map<string, string>();
  return (name) => {
    if (name === undefined || name.length > 200) return undefined;
    let work = known.get(name);
    if (work === undefined) {
      work = rules.find(([pattern]) => pattern.test(name))?.[1] ?? '';
      if (known.size >= MAX_NAMES) known.clear();
      known.set(name, work);
    }
    return work || undefined;
  };
}

const byOperation = remembered(BY_OPERATION);
const byModel = remembered(BY_MODEL);

/** The type of work, by the operation's name or else the model's. Chat, completions and responses are all `text`. */
export function workOf(operation: string | undefined, model: string | undefined): string {
  return (operation === 'chat' ? undefined : byOperation(operation)) ?? byModel(model) ?? 'text';
}
