import { createHash } from 'node:crypto';
import { messageOf } from '../common/text.ts';
import type { CallFacts, Dialect, NamedRoute, SpanFacts } from '../model/dialect.ts';
import type { Facts } from '../model/facts.ts';
import type { Log } from '../model/log.ts';
import type { ReadSettings } from '../model/settings.ts';
import type { Interest, SpanView } from '../model/span.ts';
import { firstText, keysUnder, text } from './attributes.ts';
import { CLARIFY_SPANS } from './clarify.ts';
import { reasonOf } from './failure.ts';
import { genAiCall } from './gen-ai.ts';
import { allDialects } from './index.ts';

const STANDARD_SESSION_KEYS = ['gen_ai.conversation.id', 'session.id'];
const OTHER_SESSION_KEYS = [
  'session_id',
  'langfuse.session.id',
  ...keysUnder(['traceloop.association.properties.'], ['session_id', 'thread_id', 'chat_id', 'conversation_id']),
];
const AGENT_KEYS = ['gen_ai.agent.name', 'gen_ai.agent.id'];
const PLATFORM_KEYS = ['fallback.platform', 'hermes.platform'];
const PRIMARY_KEY = 'fallback.primary';
const MAX_NAME = 200;
const MAX_SCOPES = 500;
const NO_FACTS: SpanFacts = {};

/** Turns spans into facts: the first dialect to claim a span, overlaid with the user's own keys. */
export class SpanReader {
  /** What a span needs, to be read as it ends in the host app. Each key costs a look-up on every span, so they are few. */
  readonly essentials: Interest;
  /** What a span needs, to have any facts at all. */
  readonly interest: Interest;
  readonly siblingScopes: ReadonlySet<string>;
  readonly sessionKeys: readonly string[];
  readonly #dialects: readonly Dialect[];
  readonly #byScope = new Map<string, readonly Dialect[]>();
  readonly #settings: ReadSettings;
  readonly #log: Log;

  constructor(settings: ReadSettings, log: Log) {
    this.#settings = settings;
    this.#log = log;
    this.#dialects = allDialects(settings.dialects);
    this.siblingScopes = new Set(this.#dialects.flatMap((dialect) => dialect.siblingScopes ?? []));
    this.sessionKeys = [...settings.sessionKeys, ...STANDARD_SESSION_KEYS, ...OTHER_SESSION_KEYS];

    const all = (list: keyof typeof CLARIFY_SPANS): string[] =>
      [...this.#dialects, CLARIFY_SPANS].flatMap((source) => source[list] ?? []);
    const keys = [...all('keys'), ...settings.modelKeys, ...settings.sessionKeys, ...STANDARD_SESSION_KEYS];
    this.essentials = { keys: new Set(keys), names: new Set(all('spanNames')), scopes: new Set(all('scopes')) };
    const contextKeys = [...OTHER_SESSION_KEYS, ...settings.agentKeys, ...AGENT_KEYS, ...PLATFORM_KEYS, PRIMARY_KEY];
    this.interest = { ...this.essentials, keys: new Set([...keys, ...contextKeys]) };
  }

  read(span: SpanView): Facts {
    for (const dialect of this.#dialectsFor(span.scope)) {
      try {
        const facts = dialect.read(span);
        if (facts) return this.#complete(span, dialect.name, facts);
      } catch (error) {
        this.#log.warnOnce(`dialect ${dialect.name}`, `The dialect ${dialect.name} threw: ${messageOf(error)}`);
      }
    }
    return this.readContext(span);
  }

  /** For a span that no dialect would claim. It may still name a session, an agent or a platform. */
  readContext(span: SpanView): Facts {
    return this.#complete(span, 'own-keys', NO_FACTS);
  }

  #dialectsFor(scope: string): readonly Dialect[] {
    let dialects = this.#byScope.get(scope);
    if (!dialects) {
      dialects = this.#dialects.filter(({ onlyScopes }) => !onlyScopes || scope.search(onlyScopes) >= 0);
      if (this.#byScope.size >= MAX_SCOPES) this.#byScope.clear();
      if (scope.length <= MAX_NAME) this.#byScope.set(scope, dialects);
    }
    return dialects;
  }

  #complete(span: SpanView, dialect: string, facts: SpanFacts): Facts {
    const ownSession = firstText(span, this.#settings.sessionKeys);
    const ownAgent = firstText(span, this.#settings.agentKeys);
    return {
      dialect,
      call: this.#completeCall(span, facts),
      session: bounded(ownSession ?? facts.session ?? firstText(span, this.sessionKeys)),
      weakSession: ownSession === undefined && facts.weakSession,
      agent: bounded(ownAgent ?? facts.agent ?? firstText(span, AGENT_KEYS)),
      platform: bounded(facts.platform ?? firstText(span, PLATFORM_KEYS)),
      primary: boundedRoute(facts.primary ?? primaryOf(span)),
      role: facts.role,
      wanted: boundedRoute(facts.wanted),
    };
  }

  #completeCall(span: SpanView, facts: SpanFacts): CallFacts | undefined {
    const ownModel = firstText(span, this.#settings.modelKeys);
    // A span that a dialect knows not to be a call stays so, whatever model it repeats.
    const call = facts.call ?? (ownModel !== undefined && facts === NO_FACTS ? genAiCall(span, 'chat') : undefined);
    if (!call) return undefined;
    const { after } = call;
    return {
      outcome: call.outcome,
      provider: bounded(firstText(span, this.#settings.providerKeys) ?? call.provider),
      requestModel: bounded(ownModel ?? call.requestModel),
      responseModel: bounded(call.responseModel),
      responseProvider: bounded(call.responseProvider),
      address: bounded(call.address),
      port: call.port || undefined,
      work: bounded(call.work),
      reason: call.outcome === 'failed' ? (call.reason ?? reasonOf(span)) : undefined,
      finishReason: bounded(call.finishReason),
      after: after && { provider: bounded(after.provider), model: bounded(after.model), reason: after.reason },
      needsParent: call.needsParent,
      oneLoop: call.oneLoop,
      // Only an answer that has begun has tokens to count.
      brokeOff: call.outcome === 'failed' && (call.brokeOff ?? (call.usage?.output ?? 0) > 0),
      usage: call.usage,
      costUsd: call.costUsd,
    };
  }
}

/** `provider/model`, or a model alone. The first slash ends the provider. */
function primaryOf(span: SpanView): NamedRoute | undefined {
  const named = text(span, PRIMARY_KEY)?.trim();
  if (!named) return undefined;
  const slash = named.indexOf('/');
  return { provider: named.slice(0, Math.max(slash, 0)) || undefined, model: named.slice(slash + 1) || undefined };
}

function boundedRoute(route: NamedRoute | undefined): NamedRoute | undefined {
  return route && { provider: bounded(route.provider), model: bounded(route.model) };
}

/** Cuts a name that is too long to keep. The digest keeps two such names apart. */
export function bounded(name: string | undefined): string | undefined {
  if (typeof name !== 'string') return undefined;
  if (name.length <= MAX_NAME) return name;
  const digest = createHash('sha256').update(name).digest('hex').slice(0, 16);
  // Through a buffer, because a slice keeps the whole string alive.
  return Buffer.from(`${name.slice(0, MAX_NAME - 17)}…${digest}`).toString();
}
