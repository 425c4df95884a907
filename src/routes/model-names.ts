import { formOf, type ModelForm } from './model-form.ts';

const wordSet = (words: string): ReadonlySet<string> => new Set(words.split(/\s+/));

/** Families that are models even with no version in the name. Others are known by their form. */
const FAMILIES = wordSet(`gpt o claude gemini gemma llama mistral mixtral ministral codestral devstral magistral pixtral
  deepseek qwen qwq command grok kimi glm minimax nova titan phi sonar jamba granite whisper codex`);
/** Words that make another model of the same family. */
const TIERS = wordSet(`mini nano micro tiny lite small medium large pro max plus ultra turbo flash fast air premier opus
  sonnet haiku coder codex code vision audio realtime search deep research reasoning image o r terra luna distill guard oss
  omni vl tts transcribe embedding`);
/** Words that people put in the names of deployments and groups, and vendors do not put in a model's. */
const DEPLOYMENT = wordSet(`prod production staging stage dev test qa uat deploy deployment primary secondary default
  backup fallback main my our team internal endpoint group pool ptu paygo east west eastus westus eu us canary`);
const GENERIC = wordSet('chat llm model assistant bot agent app api ai service tier slot');
/** The last part of a router's name, such as `openrouter/auto` or `model-router`. */
const ROUTER = /(\b(auto|router)\b[^/]*|\/free)$/i;

/**
 * What the model that answered says about the one asked for.
 * - `same`: a spelling or snapshot of it.
 * - `alias`: the name asked for stands for a model, as a deployment's does.
 * - `silent`: nothing, because the answer names a gateway's group, or a router was asked.
 * - `different`: another model answered.
 */
export type Answer = 'same' | 'alias' | 'silent' | 'different';

export function compareAnswer(asked: string, answered: string): Answer {
  if (alikeModels(asked, answered)) return 'same';
  if (ROUTER.test(asked)) return 'silent';
  const [request, response] = [formOf(asked), formOf(answered)];
  if (!isModel(request)) return 'alias';
  if (!isModel(response) || (!hasFamily(response.words[0]) && decorates(response, request))) return 'silent';
  // `acme-gpt-4o` is its owner's name for some model of that family.
  if (!hasFamily(request.words[0]) && hasFamily(response.words[0]) && request.words.includes(response.words[0] ?? '')) {
    return 'alias';
  }
  return floatsTo(request, response) || decorates(request, response) || addsVariant(request, response)
    ? 'alias'
    : 'different';
}

/** Whether a vendor may answer a request for one of its models under the other name. */
export function mayAnswerAs(asked: string, answered: string): boolean {
  return isModel(formOf(asked)) && compareAnswer(asked, answered) === 'alias';
}

/** For a name that was asked for and one that answered: snapshots, prefixes and packaging may come and go. */
export function alikeModels(a: string, b: string): boolean {
  if (a === b) return true;
  const [x, y] = [formOf(a), formOf(b)];
  const sameSize = x.size === y.size || x.size === '' || y.size === '';
  const sameSnapshot = x.snapshot.endsWith(y.snapshot) || y.snapshot.endsWith(x.snapshot);
  return (x.core === y.core || x.squashed === y.squashed) && sameSize && sameSnapshot;
}

/** For two names that were both asked for: another size, region or host, or leaving a preview or free tier, is a move. */
export function sameModel(a: string, b: string): boolean {
  if (a === b) return true;
  const [x, y] = [formOf(a), formOf(b)];
  const sameOrigin = x.origin === y.origin || x.origin === '' || y.origin === '';
  return alikeModels(a, b) && x.qualifiers === y.qualifiers && x.size === y.size && sameOrigin;
}

/** Where every name is a deployment's: false only if it is named after another family than the one that answered. */
export function mayDeploy(deployment: string, answered: string): boolean {
  const [family] = formOf(deployment).words;
  return !hasFamily(family) || family === formOf(answered).words[0];
}

export function hasFamily(word: string | undefined): boolean {
  return FAMILIES.has(word ?? '');
}

function isModel({ words, version, size, snapshot, hasVendor, isRevision }: ModelForm): boolean {
  const [family = ''] = words;
  if (words.some((word) => DEPLOYMENT.has(word))) return false;
  if (words.some(hasFamily)) return true;
  if (family === '' || TIERS.has(family) || words.some((word) => GENERIC.has(word))) return false;
  // Long numbers and scattered digits make an id, such as an inference profile's.
  if (/\d{3}/.test(version) || words.some((word) => /\d/.test(word))) return false;
  const hasTier = words.slice(1).some((word) => TIERS.has(word));
  return (
    (version !== '' && !isRevision) || size !== '' || snapshot !== '' || hasTier || (hasVendor && words.length > 1)
  );
}

/** `gemini-flash-latest` and `deepseek-chat` name no version, and stand for the current one. */
function floatsTo(request: ModelForm, response: ModelForm): boolean {
  if (request.version !== '' || response.version === '') return false;
  const isTier = (word: string): boolean => TIERS.has(word);
  if (request.words.some(isTier) && response.words.some((word) => isTier(word) && !request.words.includes(word)))
    return false;
  return request.words.every((word) => response.words.includes(word) || word === 'chat' || word === 'reasoner');
}

/** A family's bare name is answered as its default variant. A word that names a tier makes another model. */
function addsVariant(request: ModelForm, response: ModelForm): boolean {
  return (
    request.version !== '' && (request.size === '' || request.size === response.size) && decorates(response, request)
  );
}

/** `gpt-4o-acme` is a deployment of `gpt-4o`. `gpt-4o-mini` is not. */
function decorates(request: ModelForm, response: ModelForm): boolean {
  const extra = request.words.filter((word) => !response.words.includes(word));
  const holdsIt = request.version === response.version && response.words.every((word) => request.words.includes(word));
  return holdsIt && extra.length > 0 && !extra.some((word) => TIERS.has(word));
}
