import { expect, test } from 'vitest';
import { compareAnswer, sameModel } from '../../src/routes/model-names.ts';
import { providerName, sameProvider } from '../../src/routes/providers.ts';

const pairs = (table) =>
  table
    .trim()
    .split('\n')
    .map((line) => line.trim().split(/\s+/));

test.each(
  pairs(`
  gpt-4o gpt-4o-2024-08-06
  gpt-4 gpt-4-0613
  gpt-35-turbo gpt-3.5-turbo-0125
  gpt-4-turbo-preview gpt-4-0125-preview
  gpt-7.2-mini gpt-7.2-mini-2028-03-01
  o3 o3-2025-04-16
  chatgpt-4o-latest gpt-4o-2024-11-20
  openai:gpt-4o GPT-4o
  openai/gpt-4o gpt-4o
  claude-sonnet-4.6 claude-sonnet-4-6
  claude-3-5-sonnet-latest claude-3-5-sonnet-20241022
  claude-sonnet-4-0 claude-sonnet-4-20250514
  anthropic/claude-sonnet-4.5 anthropic/claude-4.5-sonnet-20250929
  claude-sonnet-4-5@20250929 claude-sonnet-4-5-20250929
  claude-3-5-sonnet-v2@20241022 claude-3-5-sonnet-20241022
  us.anthropic.claude-sonnet-4-5-20250929-v1:0 claude-sonnet-4-5-20250929
  global.anthropic.claude-opus-4-6-v1 claude-opus-4-6
  arn:aws:bedrock:us-east-1:1:inference-profile/eu.anthropic.claude-haiku-4-5-20251001-v1:0 claude-haiku-4-5
  us.meta.llama3-3-70b-instruct-v1:0 llama-3.3-70b
  us.deepseek.r1-v1:0 deepseek-r1
  openai.gpt-oss-120b-1:0 openai/gpt-oss-120b
  gemini-2.5-flash models/gemini-2.5-flash
  gemini-1.5-pro gemini-1.5-pro-002
  gemini-2.5-flash gemini-2.5-flash-preview-05-20
  gemini-2.5-flash gemini-2.5-flash-preview-09-2025
  mistral-large-latest mistral-large-2411
  command-r-plus command-r-plus-08-2024
  grok-4 grok-4-0709
  grok-4-fast grok-4-fast-reasoning
  llama3.1 llama3.1:latest
  llama3.1 llama3.1:8b-instruct-q4_K_M
  llama-3.3-70b meta-llama/Meta-Llama-3.3-70B-Instruct-Turbo
  llama-3.3-70b-versatile llama-3.3-70b
  accounts/fireworks/models/llama-v3p1-70b-instruct llama-3.1-70b
  deepseek/deepseek-r1:free deepseek/deepseek-r1-0528
  qwen3-235b-a22b Qwen/Qwen3-235B-A22B-Instruct-2507
  gpt-41-mini gpt-4.1-mini-2025-04-14
  gpt4omini gpt-4o-mini
  claude-sonnet-4-5[1m] claude-sonnet-4-5-20250929
  gpt-5.6 gpt-5.6-sol
  gpt-5 gpt-5-high
  gemini-3-pro gemini-3-pro-low
  o3-mini-high o3-mini-2025-01-31
  davinci-002 davinci:2024-01-05-v3
  databricks-claude-opus-4-1 claude-opus-4-1
  zephyr-9-pro zephyr-9-pro-20280101`),
)('%s answered as %s is the same model', (asked, answered) => {
  expect(compareAnswer(asked, answered)).toBe('same');
});

test.each(
  pairs(`
  prod-chat gpt-4o-2024-08-06
  gpt-4o-prod gpt-4o-2024-08-06
  gpt-4o-acme gpt-4o-2024-08-06
  gpt4o-eastus2 gpt-4o-2024-08-06
  gpt-4o-2 gpt-4o-2024-08-06
  acme-gpt-4o gpt-4o-mini
  chat-v2 gpt-4o
  contoso-v2 gpt-4o
  support-bot-2 gpt-4o
  litellm_proxy/smart gpt-4o
  kimi-latest kimi-k2
  smart claude-opus-4-1
  fast-1 claude-haiku-4-5
  text-embedding-ada-002 text-embedding-ada-002-v2
  sonnet claude-sonnet-4-5
  gpt-7 gpt-7-aurora
  claude claude-sonnet-4-5
  gemini-flash-latest gemini-2.5-flash
  deepseek-chat deepseek-v3.2
  arn:aws:bedrock:us-east-1:1:application-inference-profile/k3x9a7b2q1zz claude-sonnet-4-5
  ep-20250101120000-abcde doubao-1.5-pro-32k`),
)('%s is an alias of %s', (asked, answered) => {
  expect(compareAnswer(asked, answered)).toBe('alias');
});

test.each(
  pairs(`
  openrouter/auto gpt-4o-2024-08-06
  auto claude-sonnet-4-5
  model-router gpt-5-mini
  openrouter/free llama-3.3-70b
  gpt-4o primary
  gpt-4o acme-gpt-4o
  gpt-4o tier-1`),
)('%s answered as %s says nothing of the model', (asked, answered) => {
  expect(compareAnswer(asked, answered)).toBe('silent');
});

test.each(
  pairs(`
  gpt-4o gpt-4o-mini-2024-07-18
  gpt-4o-mini gpt-4o
  gpt-4o gpt-4
  gpt-4 gpt-4.1
  gpt-4-turbo gpt-4
  gpt-5.1 gpt-5
  gpt-6 gpt-6-nano
  o3 o3-mini
  gpt-5.6 gpt-5.6-luna
  gpt-5.6-sol gpt-5.6-terra
  deepseek-r1 deepseek-r1-distill-llama-70b
  mistral-large-2411 mistral-medium-2505
  o1 o3
  gpt-4o-2024-05-13 gpt-4o-2024-08-06
  claude-sonnet-4-5 claude-sonnet-4-20250514
  claude-opus-5 claude-sonnet-5
  gemini-2.5-flash gemini-2.5-flash-lite
  gemini-2.5-flash gemini-2.0-flash
  llama3.1:70b llama3.1:8b
  mistral-large-latest mistral-small-latest
  command-r command-r-plus
  deepseek-reasoner deepseek-chat
  deepseek-chat gpt-4o
  openai/gpt-4o anthropic/claude-sonnet-4.5
  openai/gpt-4o moonshotai/kimi-k2
  gpt-4o z-ai/glm-4.6
  gpt-4o zephyr-9-pro
  zephyr-9-pro zephyr-9-mini
  aurora-2 gpt-4o
  mistral-large-latest codestral-latest
  gpt-4o open-mistral-nemo
  gpt-4o ernie-4.5-turbo-128k
  databricks-claude-sonnet-4 gpt-4o
  sonar-reasoning-pro sonar-pro
  gemini-flash-latest gemini-2.5-flash-lite
  o3-deep-research o3
  text-embedding-3-large text-embedding-3-small`),
)('%s answered as %s is another model', (asked, answered) => {
  expect(compareAnswer(asked, answered)).toBe('different');
});

test.each(
  pairs(`
  gemini-3-pro-preview gemini-3-pro
  deepseek/deepseek-r1:free deepseek/deepseek-r1
  claude-3-5-sonnet-20241022 claude-3-5-sonnet-20240620
  us.anthropic.claude-sonnet-4-5-v1:0 eu.anthropic.claude-sonnet-4-5-v1:0
  openai/gpt-4o azure/gpt-4o
  gemini-1.5-flash gemini-1.5-flash-8b
  prod-east prod-west
  gpt-5-high gpt-5-low
  chat-1 chat-2`),
)('asking for %s and then for %s is a move', (first, second) => {
  expect(sameModel(first, second)).toBe(false);
});

test.each(
  pairs(`
  openai.chat openai.responses
  az.ai.openai azure.ai.openai
  azure azure.ai.openai
  vertex_ai gcp.vertex_ai
  gemini gcp.gemini
  google.generative-ai gcp.gemini
  xai x_ai
  amazon-bedrock aws.bedrock
  OpenAI openai`),
)('%s and %s are one provider', (a, b) => {
  expect(sameProvider(providerName(a), providerName(b))).toBe(true);
});

test.each(pairs('openai azure\n anthropic aws.bedrock\n gcp.gemini gcp.vertex_ai'))('%s and %s are two', (a, b) => {
  expect(sameProvider(providerName(a), providerName(b))).toBe(false);
});
