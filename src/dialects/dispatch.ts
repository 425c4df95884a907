import { LRUCache } from 'lru-cache';
import { ownCopy } from '../common/span-text.ts';
import type { Dialect, LibraryDialect } from '../model/dialect.ts';
import type { Interest, SpanView } from '../model/span.ts';
import { CLARIFY_SPAN_NAMES } from './clarify.ts';
import { BUILT_IN_DIALECTS } from './index.ts';

const MAX_SCOPES = 500;
const MAX_SCOPE_LENGTH = 512;
/** Some file formats do not keep the scope. */
const UNKNOWN_SCOPE = '';

/** How the spans of one instrumentation scope are read. */
export interface ScopePlan {
  /** In the order that they are tried. */
  readonly dialects: readonly Dialect[];
  /** They are offered every span of the scope. */
  readonly everySpan: boolean;
  /** The keys that get a span offered in this scope alone. */
  readonly keys: readonly string[];
}

/** Decides which spans are offered to which dialects, from what the dialects declare. Every way in asks here. */
export class Dispatch {
  /** The keys that get a span offered in any scope. Each costs a look-up on every span of the host app. */
  readonly keys: readonly string[];
  readonly names: ReadonlySet<string>;
  readonly #usersOwn: readonly Dialect[];
  readonly #plans = new LRUCache<string, ScopePlan>({ max: MAX_SCOPES });
  /** Spans come in runs of one scope, and this is asked for every span of the host app. */
  #last: { readonly scope: string; readonly plan: ScopePlan } | undefined;

  /** @param otherKeys Keys that get a span offered though no dialect declares them. */
  constructor(usersOwn: readonly Dialect[], otherKeys: readonly string[]) {
    this.#usersOwn = usersOwn;
    const unscoped = BUILT_IN_DIALECTS.filter(({ onlyScopes }) => !onlyScopes).reverse();
    this.keys = [...new Set([...keysOf([...unscoped, ...usersOwn]), ...otherKeys])];
    const names = [...usersOwn, ...BUILT_IN_DIALECTS].flatMap(({ spanNames = [] }) => spanNames);
    this.names = new Set([...names, ...CLARIFY_SPAN_NAMES]);
  }

  /** Matches every span that may be offered, and those that have one of `contextKeys`. */
  interest(contextKeys: readonly string[]): Interest {
    return {
      keys: new Set([...this.keys, ...keysOf(BUILT_IN_DIALECTS), ...contextKeys]),
      names: this.names,
      scopes: { has: (scope) => this.planFor(scope).everySpan },
    };
  }

  /** The dialects to try on a span: none, for most. */
  dialectsFor(span: SpanView): readonly Dialect[] | undefined {
    const plan = this.planFor(span.scope);
    const offered = plan.everySpan || hasAny(span, this.keys) || hasAny(span, plan.keys) || this.names.has(span.name);
    return offered ? plan.dialects : undefined;
  }

  planFor(scope: string): ScopePlan {
    if (scope === this.#last?.scope) return this.#last.plan;
    const name = scope.slice(0, MAX_SCOPE_LENGTH);
    let plan = this.#plans.get(name);
    if (!plan) {
      plan = this.#plan(name);
      this.#plans.set(ownCopy(name), plan);
    }
    this.#last = { scope, plan };
    return plan;
  }

  #plan(scope: string): ScopePlan {
    const fits = ({ onlyScopes }: Dialect): boolean => !onlyScopes || scope.search(onlyScopes) >= 0;
    const scoped = BUILT_IN_DIALECTS.filter(({ onlyScopes }) => onlyScopes);
    const native = scoped.filter(fits);
    const builtIn =
      scope === UNKNOWN_SCOPE
        ? BUILT_IN_DIALECTS.map((dialect) => (dialect.onlyScopes ? byTelltales(dialect) : dialect))
        : [...native, ...BUILT_IN_DIALECTS.filter(({ onlyScopes }) => !onlyScopes)];
    const named = [...this.#usersOwn, ...BUILT_IN_DIALECTS].some(({ scopes }) => scopes?.includes(scope));
    return {
      dialects: [...this.#usersOwn.filter(fits), ...builtIn],
      everySpan: named || native.some(({ everySpan }) => everySpan),
      keys: keysOf(scope === UNKNOWN_SCOPE ? scoped : native),
    };
  }
}

/** Where the scope is unknown, a library's dialect reads only the spans that have one of its own keys or names. */
function byTelltales({ name, keys = [], spanNames = [], read }: LibraryDialect): Dialect {
  return { name, read: (span) => (hasAny(span, keys) || spanNames.includes(span.name) ? read(span) : undefined) };
}

function keysOf(dialects: readonly Dialect[]): string[] {
  return dialects.flatMap(({ keys = [] }) => keys);
}

function hasAny(span: SpanView, keys: readonly string[]): boolean {
  for (const key of keys) if (span.get(key) !== undefined) return true;
  return false;
}
