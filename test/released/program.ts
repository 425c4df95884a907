// What users write against the released types. They build them in their own tests, with no more than the required fields,
// and switch over the unions that they are given. A change here needs an upgrade step in the changelog.
import type {
  Alert,
  CallFacts,
  Channel,
  ClarifyFinding,
  ClarifyResult,
  Dialect,
  FailureReason,
  FallbackAlertOptions,
  FallbackFinding,
  Finding,
  SendContext,
  SpanView,
} from '../../dist/index.mjs';

const ids = { service: 'bot', traceId: 'a', spanId: 'b', time: '2026-01-05T00:00:00.000Z' };
const route = { provider: 'openai', model: 'gpt-4o' };
const fallback: FallbackFinding = { ...ids, kind: 'failover', from: route, to: route };
const question: ClarifyFinding = { ...ids, kind: 'clarify', disposition: 'sent', outcome: 'answered' };
const alert: Alert = { type: 'test', title: '', fields: [], traces: [], count: 1, silent: false };
const context: SendContext = { text: '', signal: new AbortController().signal };
const call: CallFacts = { outcome: 'answered' };
const span: SpanView = {
  ...ids,
  parentId: undefined,
  isLocalRoot: true,
  name: 'chat',
  scope: 'app',
  startMs: 0,
  endMs: 1,
  status: 'ok',
  statusMessage: '',
  get: () => undefined,
  keys: () => [],
  exception: () => undefined,
};
export const result: ClarifyResult = { answered: true, response: 'yes', outcome: 'answered', disposition: 'sent' };

const channel: Channel = { name: 'pager', async send() {} };
const dialect: Dialect = { name: 'acme', read: () => ({ call }) };
const options: FallbackAlertOptions = { channels: [channel], dialects: [dialect], onFinding: (_: Finding) => {} };

channel.send(alert, context);
dialect.read(span);
options.onFinding?.(fallback);
options.onFinding?.(question);

export const urls: (string | undefined)[] = [options.webhookUrl, options.jaegerUrl, options.redisUrl];

type Covers<Known, Given extends Known> = Given;
export type Unions = [
  Covers<'finding' | 'reminder' | 'summary' | 'notice' | 'backlog' | 'test', Alert['type']>,
  Covers<'failover' | 'reroute' | 'switch' | 'exhausted' | 'recovery' | 'clarify', Finding['kind']>,
  Covers<'sent' | 'ambiguous' | 'failed' | 'declined' | 'no_surface' | 'unknown', ClarifyFinding['disposition']>,
  Covers<'answered' | 'timed_out' | 'undelivered' | 'cancelled' | 'unknown', ClarifyFinding['outcome']>,
  Covers<'unset' | 'ok' | 'error', SpanView['status']>,
  Covers<
    | 'rate_limit'
    | 'overloaded'
    | 'server_error'
    | 'auth'
    | 'billing'
    | 'timeout'
    | 'network'
    | 'not_found'
    | 'content_filter'
    | 'context_length'
    | 'unknown',
    FailureReason
  >,
];
