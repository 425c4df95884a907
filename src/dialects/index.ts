import type { Dialect, LibraryDialect } from '../model/dialect.ts';
import { aiRetry } from './ai-retry.ts';
import { aiSdk, aiSdk7 } from './ai-sdk.ts';
import { anthropic } from './anthropic.ts';
import { botocore } from './botocore.ts';
import { claudeCode } from './claude-code.ts';
import { codex } from './codex.ts';
import { genAi } from './gen-ai.ts';
import { genkit } from './genkit.ts';
import { hermes } from './hermes.ts';
import { hermesPlugin } from './hermes-plugin.ts';
import { langfuse } from './langfuse.ts';
import { langSmith } from './langsmith.ts';
import { liteLlm } from './litellm.ts';
import { liveKit } from './livekit.ts';
import { mastra } from './mastra.ts';
import { mlflow } from './mlflow.ts';
import { openClaw } from './openclaw.ts';
import { openInference } from './openinference.ts';
import { openLit } from './openlit.ts';
import { openLlmetry } from './openllmetry.ts';
import { pydanticAi } from './pydantic-ai.ts';
import { sentry } from './sentry.ts';
import { springAi } from './spring-ai.ts';
import { voltAgent } from './voltagent.ts';

/**
 * The first to claim a span reads it. Those with `onlyScopes` go first in their own scopes, and cost nothing in others.
 * Libraries borrow one another's keys, so the general conventions come last.
 */
export const BUILT_IN_DIALECTS: readonly LibraryDialect[] = [
  hermes,
  hermesPlugin,
  openClaw,
  aiRetry,
  aiSdk,
  aiSdk7,
  anthropic,
  botocore,
  claudeCode,
  codex,
  genkit,
  langfuse,
  liteLlm,
  liveKit,
  mlflow,
  pydanticAi,
  langSmith,
  mastra,
  openLit,
  openLlmetry,
  sentry,
  springAi,
  voltAgent,
  openInference,
  genAi,
];

export function allDialects(usersOwn: readonly Dialect[]): Dialect[] {
  return [...usersOwn, ...BUILT_IN_DIALECTS];
}
