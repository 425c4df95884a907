import { messageOf } from '../common/text.ts';
import type { CallFacts, Dialect, NamedRoute, SpanFacts } from '../model/dialect.ts';
import type { Facts } from '../model/facts.ts';
import type { Log } from '../model/log.ts';
import type { ReadSettings } from '../model/settings.ts';
import type { Interest, SpanView } from '../model/span.ts';
import { amount, firstText } from './attributes.ts';
import {
  AGENT_KEYS,
  isTurn,
  LIKELY_CONTEXT_KEYS,
  OTHER_SESSION_KEYS,
  PLATFORM_KEYS,
  PRIMARY_KEY,
  primaryIn,
  STANDARD_SESSION_KEYS,
  sessionByName,
  sessionIn,
} from './context.ts';
import { Dispatch } from './dispatch.ts';
import { genAiCall } from './gen-ai.ts';
import { allDialects } from './index.ts';
import { bounded } from './names.ts';
import { endingOf } from './outcome.ts';

/** Stands for the dialect of a span that none claims. */
export const UNCLAIMED = 'own-keys';
const NO_FACTS: SpanFacts = {};
const NO_DIALECTS: readonly Dialect[] = [];

/** Turns spans into facts: the first dialect to claim a span, overlaid with the user's own keys. */
export class SpanReader {
  /** Which spans the dialects are offered. No other span is a call. */
  readonly essentials: Dispatch;
  /** What a span needs, to have any facts at all. */
  readonly interest: Interest;
  readonly siblingScopes: ReadonlySet<string>;
  readonly sessionKeys: readonly string[];
  readonly #settings: ReadSettings;
  readonly #log: Log;

  constructor(settings: ReadSettings, log: Log) {
    this.#settings = settings;
    this.#log = log;
    const { dialects, modelKeys, sessionKeys, agentKeys } = settings;
    this.siblingScopes = new Set(allDialects(dialects).flatMap((dialect) => dialect.siblingScopes ?? []));
    this.sessionKeys = [...sessionKeys, ...STANDARD_SESSION_KEYS, ...OTHER_SESSION_KEYS];
    this.essentials = new Dispatch(dialects, [...modelKeys, ...sessionKeys, ...STANDARD_SESSION_KEYS]);
    const contextKeys = [...OTHER_SESSION_KEYS, ...agentKeys, ...AGENT_KEYS, ...PLATFORM_KEYS, PRIMARY_KEY];
    this.interest = this.essentials.interest([...contextKeys, ...LIKELY_CONTEXT_KEYS]);
  }

  /** Takes any span. One that no dialect claims may still name a session, an agent or a platform. */
  read(span: SpanView): Facts {
    for (const dialect of this.essentials.dialectsFor(span) ?? NO_DIALECTS) {
      try {
        const facts = dialect.read(span);
        if (facts) return this.#complete(span, dialect.name, facts);
      } catch (error) {
        this.#log.warnOnce(`dialect ${dialect.name}`, `The dialect ${dialect.name} threw: ${messageOf(error)}`);
      }
    }
    return this.#complete(span, UNCLAIMED, NO_FACTS);
  }

  #complete(span: SpanView, dialect: string, facts: SpanFacts): Facts {
    const ownSession = sessionIn(span, this.#settings.sessionKeys);
    const ownAgent = firstText(span, this.#settings.agentKeys);
    const call = this.#completeCall(span, facts);
    const known = ownSession ?? facts.session ?? sessionIn(span, this.sessionKeys);
    const session = bounded(known ?? sessionByName(span));
    return {
      dialect,
      call,
      session,
      weakSession: known === undefined ? session !== undefined : ownSession === undefined && facts.weakSession,
      agent: bounded(ownAgent ?? facts.agent ?? firstText(span, AGENT_KEYS)),
      platform: bounded(facts.platform ?? firstText(span, PLATFORM_KEYS)),
      primary: boundedRoute(facts.primary ?? primaryIn(span)),
      role: facts.role ?? (!call && session !== undefined && isTurn(span) ? 'turn' : undefined),
      wanted: boundedRoute(facts.wanted),
      cause: boundedRoute(facts.cause),
    };
  }

  #completeCall(span: SpanView, facts: SpanFacts): CallFacts | undefined {
    const ownModel = firstText(span, this.#settings.modelKeys);
    // A span that a dialect knows not to be a call stays so, whatever model it repeats.
    const call = facts.call ?? (ownModel !== undefined && facts === NO_FACTS ? genAiCall(span, 'chat') : undefined);
    if (!call) return undefined;
    const { usage } = call;
    const { outcome, reason, brokeOff } = endingOf(span, call);
    return {
      outcome,
      provider: bounded(firstText(span, this.#settings.providerKeys) ?? call.provider),
      requestModel: bounded(ownModel ?? call.requestModel),
      responseModel: bounded(call.responseModel),
      responseProvider: bounded(call.responseProvider),
      address: bounded(call.address),
      port: call.port || undefined,
      sporadicAddress: call.sporadicAddress,
      work: bounded(call.work),
      reason,
      finishReason: bounded(call.finishReason),
      streams: call.streams ?? (span.get('gen_ai.request.stream') ?? span.get('llm.is_streaming')) === true,
      requestId: bounded(call.requestId),
      after: boundedRoute(call.after),
      needsParent: call.needsParent,
      oneLoop: call.oneLoop,
      brokeOff,
      streamingSinceMs: call.streamingSinceMs,
      usage: usage && amount(usage.input + usage.output) !== undefined ? usage : undefined,
      costUsd: amount(call.costUsd),
    };
  }
}

function boundedRoute<T extends NamedRoute>(route: T | undefined): T | undefined {
  return route && { ...route, provider: bounded(route.provider), model: bounded(route.model) };
}
