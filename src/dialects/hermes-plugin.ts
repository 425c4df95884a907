import type { LibraryDialect } from '../model/dialect.ts';
import type { FailureReason } from '../model/finding.ts';
import type { SpanView } from '../model/span.ts';
import { text } from './attributes.ts';
import { genAiCall } from './gen-ai.ts';

/**
 * The plugin sends no error message, but it does send what Hermes made of it. Hermes's other reasons say no more than
 * the status code and the error's type do: it calls a refused connection a `timeout`, for one.
 */
const REASONS = new Map<string | undefined, FailureReason>([
  ['auth', 'auth'],
  ['auth_permanent', 'auth'],
  ['billing', 'billing'],
  ['rate_limit', 'rate_limit'],
  ['upstream_rate_limit', 'rate_limit'],
  ['overloaded', 'overloaded'],
  ['server_error', 'server_error'],
  ['invalid_response', 'server_error'],
  ['ssl_cert_verification', 'network'],
  ['context_overflow', 'context_length'],
  ['payload_too_large', 'context_length'],
  ['long_context_tier', 'context_length'],
  ['model_not_found', 'not_found'],
  ['content_policy_blocked', 'content_filter'],
]);

/** Hermes gives each run of a cron job a new session. As one, a job's failover is throttled and its recovery is seen. */
function cronSession(span: SpanView): string | undefined {
  const job = text(span, 'hermes.cron.job_id');
  return job && `cron_${job}`;
}

/** Alerts show the platform whole, so that is where a job's name goes. */
function cronPlatform(span: SpanView): string | undefined {
  const name = text(span, 'hermes.cron.job_name');
  return name && `cron: ${name}`;
}

/** This project's own plugin for Hermes, in integrations/hermes. */
export const hermesPlugin: LibraryDialect = {
  name: 'hermes-plugin',
  keys: ['hermes.error.reason', 'hermes.cron.job_id', 'hermes.cron.job_name'],
  onlyScopes: /^fallback-alert\.hermes$/,
  everySpan: true,
  read(span) {
    const [session, platform] = [cronSession(span), cronPlatform(span)];
    const operation = text(span, 'gen_ai.operation.name');
    // Hermes makes all its retries inside this span, so a failure is final when it ends.
    if (operation === 'invoke_agent') return { session, platform, role: 'turn' };
    if (operation !== 'chat') return { session, platform };
    const call = genAiCall(span, 'chat');
    call.reason = REASONS.get(text(span, 'hermes.error.reason'));
    // Subagents and side tasks carry names of their own, so one agent's calls are all one loop's.
    call.oneLoop = true;
    return { call, session, platform };
  },
};
