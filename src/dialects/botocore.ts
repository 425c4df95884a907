import type { LibraryDialect } from '../model/dialect.ts';
import { readGenAi } from './gen-ai.ts';
import { GEN_AI_USAGE, usageOf } from './usage.ts';

/** OpenTelemetry's instrumentation of botocore. Like Bedrock, it leaves cached tokens out of the input count. */
export const botocore: LibraryDialect = {
  name: 'botocore',
  onlyScopes: /^opentelemetry\.instrumentation\.(aio)?botocore/,
  read(span) {
    const facts = readGenAi(span);
    if (facts?.call) facts.call.usage = usageOf(span, GEN_AI_USAGE, true);
    return facts;
  },
};
