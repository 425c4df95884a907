import { LRUCache } from 'lru-cache';

/** A model's name taken apart, so that spellings of one model compare equal. */
export interface ModelForm {
  /** The words that tell models apart, in the order written: `claude`, `sonnet`. */
  readonly words: readonly string[];
  /** Such as `4.5`. Empty if the name has none. */
  readonly version: string;
  /** The words, sorted, and the version. */
  readonly core: string;
  /** Such as `70b`. Often left out. */
  readonly size: string;
  /** The digits of a date or revision. Often left out. */
  readonly snapshot: string;
  /** Packaging and release stage, such as `instruct` or `preview`, which an answer adds or drops freely. */
  readonly qualifiers: string;
  /** Its letters and digits alone. People drop dots and dashes where a name may hold none. */
  readonly squashed: string;
  /** The host or region before the name, such as `azure/` or `eu.`. */
  readonly origin: string;
  /** It came as `vendor/model`. */
  readonly hasVendor: boolean;
  /** It ends like `-v2`, as people number their own things. */
  readonly isRevision: boolean;
}

const QUALIFIERS = new Set(
  `preview exp experimental beta instruct it hf base versatile instant non thinking free nitro floor online
   exacto maas tput fp bf int awq gptq gguf mlx`.split(/\s+/),
);
/** Words that change nothing: `gpt-5.6-sol` is what `gpt-5.6` stands for. */
const FILLERS = new Set(['latest', 'meta', 'sol']);
const DATE =
  /[-@_](20\d\d-?[01]\d-?[0-3]\d|[01]\d-20\d\d|[01]\d-[0-3]\d|2\d[01]\d[0-3]\d|[0-2]\d[0-3]\d|00\d)(?=$|[-:@_])/;
const SIZE = /(?<=^|[-:_])[ae]?\d+(?:[.x]\d+)?[bmek](?=$|[-:_.])/g;
const ORIGIN = /^(?:[\w-]+\/|[a-z-]+\.(?=[a-z]+\.))/;
/** How hard a model thinks, which gateways put last in its name. */
const EFFORT = /(?<=\d.*)[-:_( ](none|minimal|low|medium|x?high)\)?$/;
const PRECISION = /[-:_.](?:i?q\d(?:_\w+)?|(?:fp|bf|int|f)\d+|\dbit)(?=$|[-:.])/g;

const forms = new LRUCache<string, ModelForm>({ max: 2_000 });

export function formOf(name: string): ModelForm {
  let form = forms.get(name);
  if (!form) {
    form = parse(name);
    forms.set(name, form);
  }
  return form;
}

function parse(name: string): ModelForm {
  let rest = withoutPackaging(name.trim().toLowerCase());
  const date = DATE.exec(rest);
  if (date) rest = rest.replace(DATE, '');
  const effort = EFFORT.exec(rest)?.[1];
  if (effort) rest = rest.replace(EFFORT, '');
  const size = rest.match(SIZE)?.[0] ?? '';
  const tokens: string[] = rest.replace(SIZE, '').match(/\p{L}+|\d+/gu) ?? [];

  const squashed = tokens.join('');
  // The version is the first run of numbers. Later ones are part of the name, as in the deployment `gpt-4o-2`.
  const isNumber = (token: string | undefined): boolean => /^\d/.test(token ?? '');
  const first = tokens.findIndex(isNumber);
  let length = 0;
  while (first >= 0 && isNumber(tokens[first + length])) length++;
  const version = tokens
    .splice(Math.max(first, 0), length)
    .join('.')
    .replace(/(\.0)+$/, '');
  const isQualifier = (word: string): boolean =>
    QUALIFIERS.has(word) ||
    ((word === 'chat' || word === 'reasoning') && version !== '') ||
    // `gpt-4-turbo` is a model of its own. Hosts also put `turbo` on their copies of open models.
    (word === 'turbo' && (size !== '' || tokens.includes('preview')));
  const names = [...new Set(tokens)].filter((token) => !FILLERS.has(token));
  const words = names.filter((word) => !isQualifier(word));
  return {
    words,
    version,
    core: `${words.toSorted().join('-')} ${version}`,
    size,
    squashed,
    origin: ORIGIN.exec(name.toLowerCase())?.[0] ?? '',
    snapshot: date?.[1]?.replaceAll('-', '') ?? '',
    qualifiers: [...names.filter(isQualifier).sort(), effort].join(),
    hasVendor: name.includes('/') && !name.startsWith('arn:'),
    isRevision: /[-_]v\d+$/i.test(name),
  };
}

/** Drops what hosts put around a name, and evens out their spellings of a version. */
function withoutPackaging(name: string): string {
  return (
    name
      .slice(name.lastIndexOf('/') + 1)
      .replace(/\.(gguf|bin|safetensors)$|\[\w+\]$/, '')
      // `openai:gpt-4o`, but not the tag in `mistral:7b` or `mistral:v0.3`.
      .replace(/^[a-z_-]+:(?=(?!v\d|q\d)[a-z]+[a-z-]*\d)/, '')
      // OpenAI's revisions of its completion models.
      .replace(/:[\d-]{8,10}-v\d+$/, '')
      .replace(/^(?:databricks|cohere)-/, '')
      // Bedrock's region and vendor. DeepSeek's family is named only there.
      .replace(/^(?:[a-z]+(?:\d\d|-gov)?\.)+(?=[a-z])/, (prefix) => (prefix.endsWith('deepseek.') ? 'deepseek-' : ''))
      // Bedrock's and Vertex's revisions.
      .replace(/(?:-v\d+|(?<=\db)-\d):\d+(?::\w+)?$|-v\d+(?=@)|(?<=^claude-\D+\d.*)-v\d$/, '')
      .replace(PRECISION, '')
      .replace(/^chatgpt/, 'gpt')
      .replace(/^gpt-?35/, 'gpt-3.5')
      .replace(/(?<=\d)p(?=\d)/g, '.')
      .replace(/(?<=[-_])v(?=\d)/g, '')
  );
}
