import type { LibraryDialect } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { text } from './attributes.ts';
import { genAi } from './gen-ai.ts';
import { langChainAgent, langChainStep } from './langchain.ts';

const LANGCHAIN = 'opentelemetry.instrumentation.langchain';
const PROPERTY = 'traceloop.association.properties.';

function isLangChain(span: SpanView): boolean {
  return span.scope === '' ? span.get(`${PROPERTY}ls_integration`) !== undefined : span.scope.endsWith('langchain');
}

/** Traceloop's OpenLLMetry. Its association properties land on other libraries' spans too, so they are session keys. */
export const openLlmetry: LibraryDialect = {
  name: 'openllmetry',
  // In Python it shares its scopes' prefix with OpenTelemetry's own instrumentations.
  onlyScopes: /traceloop|^opentelemetry\.instrumentation\.(?!genai|openai_v2|google_genai)/,
  keys: ['traceloop.span.kind', 'traceloop.workflow.name'],
  unendedScopes: ['@traceloop/instrumentation-openai'],
  siblingScopes: [LANGCHAIN],
  read(span) {
    const kind = text(span, 'traceloop.span.kind');
    const name = kind && text(span, 'traceloop.entity.name');
    if (kind === 'agent') return { agent: text(span, 'gen_ai.agent.name') ?? name };
    if (kind === 'tool') return { role: 'step', agent: name };
    if (kind === 'task' && name && isLangChain(span)) return langChainStep(name);
    if (kind === 'workflow' || kind === 'task') return {};
    const facts = genAi.read(span);
    if (!facts?.call) return facts;
    facts.call.address ??= text(span, 'gen_ai.openai.api_base');
    if (isLangChain(span)) facts.agent = langChainAgent((key) => text(span, PROPERTY + key));
    return facts;
  },
};
