import { FINDING_KINDS } from '../common/names.ts';
import type { FindingKind } from '../model/finding.ts';
import type { AlertSettings, ChannelSettings, LaneSettings, ReadSettings, StateSettings } from '../model/settings.ts';
import { createLog, type FollowedLog } from './log.ts';
import type { FallbackAlertOptions } from './options.ts';
import { readExpectedRoutes, readPrimaries } from './routes.ts';
import { type Environment, quoted, SettingSource } from './source.ts';
import { type Program, readStateFolder } from './state-folder.ts';
import { readTelegram } from './telegram.ts';
import { readJaegerUrl, readRedisUrl, readUrls } from './urls.ts';
import { unknownVariables } from './variables.ts';

const THROTTLE_SECONDS = { usual: 300, least: 1, most: 30 * 86_400 };
const MAX_SESSIONS = { usual: 100_000, least: 1, most: 10_000_000 };
const FLUSH_TIMEOUT_MS = { usual: 10_000, least: 1, most: 600_000 };
const REDIS_PREFIX = 'fallback-alert';

/** Everything that the engine runs on, checked, with defaults filled in. */
export interface Config
  extends AlertSettings,
    ChannelSettings,
    LaneSettings,
    ReadSettings,
    StateSettings,
    Pick<FallbackAlertOptions, 'onFinding' | 'tracerProvider' | 'meterProvider'> {
  readonly flushTimeoutMs: number;
  readonly log: FollowedLog;
  /** What is wrong with the settings, a sentence or two each. They hold no secret. */
  readonly problems: readonly string[];
  /** What looks like a mistake, but is no reason for a command to fail. */
  readonly warnings: readonly string[];
}

/** Overrides every setting that would send or store anything, for work that must leave no mark. */
export const OFFLINE = {
  telegram: undefined,
  webhookUrls: [],
  alertmanagerUrls: [],
  channels: [],
  redis: undefined,
  stateDir: undefined,
  onFinding: undefined,
} as const satisfies Partial<Config>;

export function resolveConfig(
  options: FallbackAlertOptions = {},
  env: Environment = process.env,
  program: Program = { kind: 'app' },
): Config {
  const source = new SettingSource(env);
  const redisUrl = readRedisUrl(source, options.redisUrl);
  const prefix = source.text('REDIS_PREFIX', options.redisPrefix) ?? REDIS_PREFIX;
  const destinations = {
    telegram: readTelegram(source, options.telegram ?? undefined),
    webhookUrls: readUrls(source, 'WEBHOOK_URL', options.webhookUrl),
    alertmanagerUrls: readUrls(source, 'ALERTMANAGER_URL', options.alertmanagerUrl),
  };
  return {
    ...destinations,
    channels: readPlugins(source, 'channels', options.channels, 'send'),
    throttleMs: source.number('THROTTLE_SECONDS', options.throttleSeconds, THROTTLE_SECONDS) * 1000,
    alertOn: readKinds(source, options.alertOn),
    jaegerUrl: readJaegerUrl(source, options.jaegerUrl),

    primaries: readPrimaries(source, options.primary),
    expectedRoutes: readExpectedRoutes(source, options.expectedRoutes),
    sessionKeys: source.list('SESSION_KEYS', options.sessionKeys),
    agentKeys: source.list('AGENT_KEYS', options.agentKeys),
    providerKeys: source.list('PROVIDER_KEYS', options.providerKeys),
    modelKeys: source.list('MODEL_KEYS', options.modelKeys),
    dialects: readPlugins(source, 'dialects', options.dialects, 'read'),

    redis: redisUrl === undefined ? undefined : { url: redisUrl, prefix },
    ...readStateFolder(source.text('STATE_DIR', options.stateDir), program, destinations),
    maxSessions: Math.floor(source.number('MAX_SESSIONS', options.maxSessions, MAX_SESSIONS)),
    flushTimeoutMs: source.number('FLUSH_TIMEOUT_MS', options.flushTimeoutMs, FLUSH_TIMEOUT_MS),

    onFinding: options.onFinding,
    tracerProvider: options.tracerProvider,
    meterProvider: options.meterProvider,
    log: createLog(options.logger, source.flag('DEBUG', options.debug)),
    problems: source.problems,
    warnings: [...source.warnings, ...unknownVariables(env)],
  };
}

function readKinds(source: SettingSource, option: readonly FindingKind[] | undefined): Set<FindingKind> {
  if (option?.length === 0) return new Set();
  const names = source.list('ON', option).map((name) => name.toLowerCase());
  const kinds = FINDING_KINDS.filter((kind) => names.includes(kind) || names.includes('all'));
  const unknown = names.filter((name) => name !== 'all' && !kinds.some((kind) => kind === name));
  if (unknown.length > 0) {
    source.reject('ON', `holds ${quoted(unknown.join())}. The kinds are ${FINDING_KINDS.join(', ')}.`);
  }
  // A typo must not turn every alert off.
  return new Set(kinds.length > 0 ? kinds : FINDING_KINDS);
}

function readPlugins<T extends { readonly name: string }>(
  source: SettingSource,
  option: string,
  given: readonly T[] | undefined,
  method: string,
): T[] {
  return [given ?? []].flat().filter((plugin) => {
    const valid = typeof plugin?.name === 'string' && typeof Reflect.get(plugin, method) === 'function';
    if (!valid) source.problems.push(`One of the ${option} is ignored: each needs a name and a ${method}() method.`);
    return valid;
  });
}
