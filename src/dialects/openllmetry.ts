import type { LibraryDialect } from '../model/dialect.ts';
import { text } from './attributes.ts';
import { genAi } from './gen-ai.ts';
import { langChainAgent, langChainStep } from './langchain.ts';

const LANGCHAIN = 'opentelemetry.instrumentation.langchain';
const PROPERTY = 'traceloop.association.properties.';

/** Traceloop's OpenLLMetry. Its association properties land on other libraries' spans too, so they are session keys. */
export const openLlmetry: LibraryDialect = {
  name: 'openllmetry',
  // In Python it shares its scopes' prefix with OpenTelemetry's own instrumentations.
  onlyScopes: /traceloop|^opentelemetry\.instrumentation\.(?!genai|openai_v2|google_genai)/,
  keys: ['traceloop.span.kind'],
  unendedScopes: ['@traceloop/instrumentation-openai'],
  siblingScopes: [LANGCHAIN],
  read(span) {
    const kind = text(span, 'traceloop.span.kind');
    const name = kind && text(span, 'traceloop.entity.name');
    if (kind === 'agent') return { agent: text(span, 'gen_ai.agent.name') ?? name };
    if (kind === 'tool') return { role: 'step', agent: name };
    if (kind === 'task' && name && span.scope.endsWith('langchain')) return langChainStep(name);
    if (kind === 'workflow' || kind === 'task') return {};
    const facts = genAi.read(span);
    if (!facts?.call) return facts;
    facts.call.address ??= text(span, 'gen_ai.openai.api_base');
    if (span.scope === LANGCHAIN) facts.agent = langChainAgent((key) => text(span, PROPERTY + key));
    return facts;
  },
};
