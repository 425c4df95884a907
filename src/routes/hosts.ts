import { withoutLogin } from '../common/span-text.ts';

/** A server, as a call's span names it. */
export interface Server {
  readonly address?: string;
  readonly port?: number;
}

/** The providers that have one API for everyone, by its domain. */
const PUBLIC_APIS: Readonly<Record<string, string>> = {
  'api.openai.com': 'openai',
  'api.anthropic.com': 'anthropic',
  'generativelanguage.googleapis.com': 'gemini',
  'openrouter.ai': 'openrouter',
  'ai-gateway.vercel.sh': 'vercel',
  'api.groq.com': 'groq',
  'api.deepseek.com': 'deepseek',
  'api.mistral.ai': 'mistral',
  'api.x.ai': 'xai',
  'api.together.xyz': 'together',
  'api.together.ai': 'together',
  'api.fireworks.ai': 'fireworks',
  'api.cerebras.ai': 'cerebras',
  'api.sambanova.ai': 'sambanova',
  'api.deepinfra.com': 'deepinfra',
  'api.perplexity.ai': 'perplexity',
  'api.cohere.com': 'cohere',
  'api.cohere.ai': 'cohere',
  'api.moonshot.ai': 'moonshot',
  'api.z.ai': 'zai',
  'api.minimax.io': 'minimax',
  'api.portkey.ai': 'portkey',
  'integrate.api.nvidia.com': 'nvidia',
  'router.huggingface.co': 'huggingface',
  'api.githubcopilot.com': 'copilot',
  'ollama.com': 'ollama',
};
/** The providers with a server for each region or customer. */
const REGIONAL_APIS: readonly (readonly [RegExp, string])[] = [
  [/\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$/, 'azure'],
  [/^bedrock[\w.-]*\.(amazonaws\.com|api\.aws)$/, 'aws.bedrock'],
  [/aiplatform\.googleapis\.com$/, 'gcp.vertex_ai'],
  [/^dashscope[\w-]*\.aliyuncs\.com$/, 'dashscope'],
  [/\.(databricks\.com|azuredatabricks\.net)$/, 'databricks'],
];
const OLLAMA_PORT = 11_434;

/** Some libraries write the base URL where the host goes. Only its host and port are kept: the rest may hold a key. */
export function serverOf({ address, port }: Server): Server {
  if (!address || !/[/@?#]/.test(address)) return { address: address?.toLowerCase(), port };
  const url = URL.parse(withoutLogin(address.includes('://') ? address : `http://${address}`));
  return { address: url?.hostname.replace(/^\[|\]$/g, '') || undefined, port: Number(url?.port) || port };
}

/** A server that is not named may be any. */
export function sameServer(a: Server, b: Server): boolean {
  if (!a.address || !b.address) return true;
  // The last release stored a base URL as it was written.
  const [x, y] = a.address === b.address ? [a, b] : [serverOf(a), serverOf(b)];
  return x.address === y.address && (!x.port || !y.port || x.port === y.port);
}

export function isPublicApi(address: string): boolean {
  return Object.hasOwn(PUBLIC_APIS, address);
}

/** Whose server this is, where that is well known. */
export function providerAt({ address, port }: Server): string | undefined {
  if (address === undefined) return undefined;
  if (isPublicApi(address)) return PUBLIC_APIS[address];
  return port === OLLAMA_PORT ? 'ollama' : REGIONAL_APIS.find(([pattern]) => pattern.test(address))?.[1];
}

export function isLoopback(address: string): boolean {
  return address === 'localhost' || address === '::1' || address.startsWith('127.');
}
