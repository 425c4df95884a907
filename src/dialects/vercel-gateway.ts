import { isRecord, parseJson } from '../common/text.ts';
import type { CallFacts } from '../model/dialect.ts';
import { amount, textInJson } from './attributes.ts';
import { failureFrom } from './failure.ts';

function field(value: unknown, key: string): unknown {
  return isRecord(value) ? value[key] : undefined;
}

function records(value: unknown): Record<string, unknown>[] {
  return Array.isArray(value) ? value.filter(isRecord) : [];
}

/**
 * Corrects a call to the Vercel AI Gateway from the response's provider metadata. The gateway falls back by itself, and
 * without streaming it names the model asked for as the one that answered.
 */
export function addGatewayRouting(call: CallFacts, metadata: string | undefined): void {
  // Outside the AI SDK, "gateway" may be anyone's, so it is renamed here.
  call.provider = 'vercel';
  call.costUsd ??= amount(textInJson(metadata, 'cost')) || undefined;
  if (call.outcome !== 'answered' || !metadata?.includes('"success":false')) return;
  const attempts = records(field(field(field(parseJson(metadata), 'gateway'), 'routing'), 'modelAttempts'));
  const [first] = attempts;
  const answered = attempts.find(({ success }) => success === true)?.canonicalSlug;
  // Trying one model at several hosts is the gateway's everyday work, and no change of route.
  if (first?.success !== false || typeof answered !== 'string') return;
  const { error, statusCode } = records(first.providerAttempts).at(-1) ?? {};
  const { reason } = failureFrom(typeof error === 'string' ? error : undefined, amount(statusCode));
  call.after = { provider: call.provider, model: call.requestModel, reason };
  if (call.responseModel === call.requestModel) call.responseModel = undefined;
  call.requestModel = answered;
}
