export {
  type ClarifyResult,
  type ClarifySender,
  type DeliverClarifyOptions,
  deliverClarify,
} from './clarify/deliver.ts';
export { type ClarifyQuestion, type ClarifyReply, formatQuestion, parseReply } from './clarify/text-form.ts';
export type { FallbackAlertOptions, TelegramOptions } from './config/options.ts';
export type { Alert, Channel, RateLimit, SendContext, SendResult } from './model/channel.ts';
export type { SendStatus } from './model/clarify.ts';
export type { CallFacts, Dialect, SpanFacts } from './model/dialect.ts';
export type {
  ClarifyDisposition,
  ClarifyFinding,
  ClarifyOutcome,
  FailureReason,
  FallbackFinding,
  Finding,
  FindingKind,
  Route,
} from './model/finding.ts';
export type { Incident } from './model/incident.ts';
export type { Logger } from './model/log.ts';
export type { SpanView } from './model/span.ts';
export type { Status } from './model/status.ts';
export { FallbackAlertProcessor } from './sdk/processor.ts';
export { recordUnsampled } from './sdk/sampler.ts';
export { shutdownOnExit } from './sdk/shutdown-on-exit.ts';
