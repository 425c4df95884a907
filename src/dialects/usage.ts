import type { TokenUsage } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { firstAmount, keysUnder } from './attributes.ts';

/** Where one convention keeps each count, under all the names that it has had. */
export type UsageKeys = Readonly<Record<keyof TokenUsage, readonly string[]>>;

export function usageKeys(prefix: string, names: UsageKeys): UsageKeys {
  const under = (count: keyof TokenUsage): string[] => keysUnder([prefix], names[count]);
  return {
    input: under('input'),
    output: under('output'),
    cacheRead: under('cacheRead'),
    cacheWrite: under('cacheWrite'),
  };
}

export const GEN_AI_USAGE = usageKeys('gen_ai.usage.', {
  input: ['input_tokens', 'prompt_tokens'],
  output: ['output_tokens', 'completion_tokens'],
  cacheRead: ['cache_read.input_tokens', 'cache_read_input_tokens', 'input_tokens.cached'],
  cacheWrite: ['cache_creation.input_tokens', 'cache_write.input_tokens', 'cache_creation_input_tokens'],
});

/**
 * `undefined` where the span counts nothing.
 * @param cacheApart The library is known to leave cached tokens out of its input count, as Anthropic's API does.
 */
export function usageOf(span: SpanView, keys: UsageKeys, cacheApart = false): TokenUsage | undefined {
  const counted = firstAmount(span, keys.input) ?? 0;
  const output = firstAmount(span, keys.output) ?? 0;
  if (counted + output === 0) return undefined;
  const cacheRead = firstAmount(span, keys.cacheRead);
  const cacheWrite = firstAmount(span, keys.cacheWrite);
  const cached = (cacheRead ?? 0) + (cacheWrite ?? 0);
  // A count that is smaller than its cached part cannot include it, whichever library wrote it.
  return { input: cacheApart || counted < cached ? counted + cached : counted, output, cacheRead, cacheWrite };
}

/** Libraries write zero for a model that their price list lacks, so zero is not a cost. */
export function costOf(span: SpanView, keys: readonly string[]): number | undefined {
  return firstAmount(span, keys) || undefined;
}
