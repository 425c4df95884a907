import type { CallFacts, LibraryDialect } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { amount, text } from './attributes.ts';
import { failureFrom, outcomeOf } from './failure.ts';

const REQUESTS = ['model_client.stream_responses_api', 'model_client.stream_responses_websocket'];
const SEND = 'endpoint_session.stream_encoded_json_with';

/** It has an event for each attempt, and the last one decides. The request's own span shows no failure. */
function readSend(span: SpanView): CallFacts | undefined {
  const [requestModel, message] = ['model', 'error.message'].map((key) => span.fromEvents?.(key)?.toString());
  const status = amount(span.fromEvents?.('http.response.status_code'));
  const hasFailed = status === undefined ? message !== undefined : status >= 400;
  return hasFailed && requestModel ? { requestModel, ...failureFrom(message, status) } : undefined;
}

/** OpenAI's Codex CLI. Many of its spans name the model, but one for each request is the call. */
export const codex: LibraryDialect = {
  name: 'codex',
  onlyScopes: /^codex/,
  spanNames: [...REQUESTS, SEND],
  everySpan: true,
  read(span) {
    if (span.name === SEND) return { call: readSend(span) };
    return REQUESTS.includes(span.name)
      ? { call: { outcome: outcomeOf(span), requestModel: text(span, 'model') } }
      : {};
  },
};
