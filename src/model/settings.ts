import type { Channel } from './channel.ts';
import type { Dialect, NamedRoute } from './dialect.ts';
import type { FindingKind } from './finding.ts';

export interface TelegramChat {
  /** A number, as text, or `@channel`. */
  readonly id: string;
  /** A forum topic. */
  readonly threadId?: number;
}

export interface TelegramSettings {
  readonly botToken: string;
  readonly chats: readonly TelegramChat[];
  /** A valid http(s) URL with no trailing slash. */
  readonly apiUrl: string;
}

/** The checked settings that say where alerts go. */
export interface ChannelSettings {
  readonly telegram?: TelegramSettings;
  /** Valid http(s) URLs. They may hold secrets. */
  readonly webhookUrls: readonly string[];
  /** The base URL of each Alertmanager of a cluster. They may hold passwords. */
  readonly alertmanagerUrls: readonly string[];
  readonly channels: readonly Channel[];
}

/** The checked settings that say when alerts go, and how they read. */
export interface AlertSettings {
  readonly throttleMs: number;
  readonly alertOn: ReadonlySet<FindingKind>;
  /** A valid http(s) URL with no trailing slash and no secret. */
  readonly jaegerUrl?: string;
  readonly maxSessions: number;
}

export interface RedisSettings {
  /** It may hold a password. */
  readonly url: string;
  readonly prefix: string;
}

/** The checked settings that say where records live. */
export interface StateSettings {
  readonly redis?: RedisSettings;
  /** The path of a folder that carries state over a restart. */
  readonly stateDir?: string;
  /** The program that keeps its state there, in words that its user knows. */
  readonly program: string;
  /** Nobody asked for the folder, so it is no fault if it cannot be written. */
  readonly stateDirIsOptional: boolean;
}

export type AlertResult = 'sent' | 'throttled' | 'grouped' | 'failed' | 'dropped';

/** Counts what became of alerts, for the metrics. `retried` is an attempt that failed and will be made again. */
export type CountAlert = (result: AlertResult | 'retried', count?: number) => void;

/** The checked settings that say how spans are read. */
export interface ReadSettings {
  readonly sessionKeys: readonly string[];
  readonly agentKeys: readonly string[];
  readonly providerKeys: readonly string[];
  readonly modelKeys: readonly string[];
  readonly dialects: readonly Dialect[];
}

/** A primary that the user named. An absent service or agent stands for any. */
export interface NamedPrimary {
  readonly service?: string;
  readonly agent?: string;
  readonly route: NamedRoute & { readonly model: string };
}

/** The checked settings that say how calls are judged. */
export interface LaneSettings {
  readonly primaries: readonly NamedPrimary[];
  /** An absent provider or model stands for any. */
  readonly expectedRoutes: readonly NamedRoute[];
  readonly maxSessions: number;
}
