import type { Dialect } from '../model/dialect.ts';
import { firstText, keysUnder, text } from './attributes.ts';
import { genAiCall } from './gen-ai.ts';
import { langChainAgent, langChainFinishReason, langChainResponseModel, langChainStep } from './langchain.ts';

/** Not `langsmith.trace.session_name`, which is the project. */
const SESSION_KEYS = keysUnder(['langsmith.metadata.'], ['thread_id', 'session_id', 'conversation_id']);

/** LangSmith's OpenTelemetry export. */
export const langSmith: Dialect = {
  name: 'langsmith',
  scopes: ['langsmith'],
  read(span) {
    const kind = text(span, 'langsmith.span.kind')?.toLowerCase();
    if (kind === undefined) return undefined;
    const session = firstText(span, SESSION_KEYS);
    if (kind !== 'llm' && kind !== 'embedding') return { session, ...langChainStep(span.name) };

    const call = genAiCall(span, kind);
    // `gen_ai.system` is guessed from the model's name, and `ls_provider` is the client's class. The class knows best,
    // except OpenAI's, which reaches every compatible host.
    const client = text(span, 'langsmith.metadata.ls_provider');
    if (client !== undefined && (client !== 'openai' || call.provider === 'langchain')) call.provider = client;
    call.provider ??= client;
    call.requestModel ??= text(span, 'langsmith.metadata.ls_model_name');
    call.responseModel ??= langChainResponseModel(span, 'gen_ai.completion');
    call.finishReason ??= langChainFinishReason(span, 'gen_ai.completion');
    return { session, call, agent: langChainAgent((key) => text(span, `langsmith.metadata.${key}`)) };
  },
};
