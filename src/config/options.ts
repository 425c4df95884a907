import type { MeterProvider, TracerProvider } from '@opentelemetry/api';
import type { Channel } from '../model/channel.ts';
import type { Dialect } from '../model/dialect.ts';
import type { Finding, FindingKind } from '../model/finding.ts';
import type { Logger } from '../model/log.ts';

/** Where Telegram alerts go. Both a token and a chat are needed to send. */
export interface TelegramOptions {
  /** The token from @BotFather. Default: `FALLBACK_ALERT_TELEGRAM_BOT_TOKEN`. */
  botToken?: string;
  /** A file that holds the token, such as a mounted secret. Default: `FALLBACK_ALERT_TELEGRAM_BOT_TOKEN_FILE`. */
  botTokenFile?: string;
  /**
   * A chat's number or `@channel`, or several. `-100123:42` is forum topic 42 of that chat.
   * Default: `FALLBACK_ALERT_TELEGRAM_CHAT_ID`.
   */
  chatId?: string | number | readonly (string | number)[];
  /** A self-hosted Bot API server. Default: `FALLBACK_ALERT_TELEGRAM_API_URL`, then Telegram's own. */
  apiUrl?: string;
}

/** Every option is optional, and beats its environment variable. A bad value gets a warning and its default. */
export interface FallbackAlertOptions {
  /** Where Telegram alerts go. */
  telegram?: TelegramOptions;
  /**
   * One URL, or several with commas between them, each of which gets every alert as JSON. Slack's and Discord's webhook
   * URLs work as they are. Default: `FALLBACK_ALERT_WEBHOOK_URL`.
   */
  webhookUrl?: string;
  /**
   * Alertmanager's base URL, or that of each member of a cluster. It gets the incidents and the undelivered questions.
   * A user and password in the URL become basic authentication. Default: `FALLBACK_ALERT_ALERTMANAGER_URL`.
   */
  alertmanagerUrl?: string | readonly string[];
  /** Destinations of your own. */
  channels?: readonly Channel[];
  /** Least time between alerts for one session, at least 1. Default: `FALLBACK_ALERT_THROTTLE_SECONDS`, then 300. */
  throttleSeconds?: number;
  /** The kinds to alert on. Findings and annotations are not affected. Default: `FALLBACK_ALERT_ON`, then all. */
  alertOn?: readonly FindingKind[];
  /** Jaeger's UI, for the trace link in an alert. Default: `FALLBACK_ALERT_JAEGER_URL`. */
  jaegerUrl?: string;

  /**
   * The route that lanes should be on, as `provider/model`, which catches a session that starts on its fallback. Either
   * one route, or routes by `service`, `service/agent` or `/agent`. Default: `FALLBACK_ALERT_PRIMARY`, then the first
   * route that each lane asks for.
   */
  primary?: string | Readonly<Record<string, string>>;
  /**
   * Routes that the app uses on purpose, as `provider/model`, `provider/*` or `model`. Moving to one is no finding unless
   * a failure caused it. Default: `FALLBACK_ALERT_EXPECTED_ROUTES`.
   */
  expectedRoutes?: readonly string[];
  /** Attribute or baggage keys that hold your session id, tried first. Default: `FALLBACK_ALERT_SESSION_KEYS`. */
  sessionKeys?: readonly string[];
  /** Attribute keys that hold your agent's name, tried first. Default: `FALLBACK_ALERT_AGENT_KEYS`. */
  agentKeys?: readonly string[];
  /** Attribute keys that hold a call's provider, tried first. Default: `FALLBACK_ALERT_PROVIDER_KEYS`. */
  providerKeys?: readonly string[];
  /** Attribute keys that hold a call's model. A span that has one is a call. Default: `FALLBACK_ALERT_MODEL_KEYS`. */
  modelKeys?: readonly string[];
  /** Readers for your own instrumentation, tried before the built-in ones. */
  dialects?: readonly Dialect[];

  /**
   * The folder that carries primaries, incidents and waiting alerts over a restart, or `false` for none. Default:
   * `FALLBACK_ALERT_STATE_DIR`, then one for this program under `XDG_STATE_HOME` or the platform's like, if there is
   * Telegram, a webhook or Alertmanager to send to.
   */
  stateDir?: string | false;
  /** Redis or Valkey, so that replicas act as one. Needs the `redis` package. Default: `FALLBACK_ALERT_REDIS_URL`. */
  redisUrl?: string;
  /** Starts every Redis key. Default: `FALLBACK_ALERT_REDIS_PREFIX`, then `fallback-alert`. */
  redisPrefix?: string;
  /** The most sessions kept in memory. Default: `FALLBACK_ALERT_MAX_SESSIONS`, then 100,000. */
  maxSessions?: number;
  /** The longest that a flush or shutdown takes. Default: `FALLBACK_ALERT_FLUSH_TIMEOUT_MS`, then 10,000. */
  flushTimeoutMs?: number;

  /** Gets every finding, before throttling. It may run inside `span.end()`, so keep it quick. It may throw. */
  onFinding?(finding: Finding): unknown;
  /** Makes the marker spans. Default: the global provider. */
  tracerProvider?: TracerProvider;
  /** Takes the metrics. Default: the global provider. */
  meterProvider?: MeterProvider;
  /** Takes warnings and debug lines. Default: standard error. */
  logger?: Logger;
  /** Logs why each call did or did not alert. Default: `FALLBACK_ALERT_DEBUG`, then false. */
  debug?: boolean;
}
