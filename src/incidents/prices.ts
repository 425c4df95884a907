import { detached } from '../common/detached.ts';
import type { Route } from '../model/finding.ts';
import type { Incident } from '../model/incident.ts';
import type { Impact, Work } from '../model/stored.ts';
import { totalWork } from './impact.ts';

/** The price list's names for providers that the GenAI conventions, or libraries, call otherwise. */
const PRICED_AS: readonly (readonly [RegExp, string | undefined])[] = [
  [/^x_?ai/, 'x-ai'],
  [/^gcp\b|^vertex/, 'google'],
  [/^az(ure)?\b/, 'azure'],
  [/^together/, 'together'],
  [/^unknown$/, undefined],
];

let calcPrice: typeof import('@pydantic/genai-prices').calcPrice | undefined;
let loading: Promise<void> | undefined;

/**
 * Loads the price list that ships in its package, which is large, so an app that never falls back never does. It never
 * rejects: without the list, incidents have no estimate.
 */
export function loadPrices(): Promise<void> {
  loading ??= detached(async () => {
    // Leaves the span hook first.
    await undefined;
    calcPrice = (await import('@pydantic/genai-prices').catch(() => undefined))?.calcPrice;
  });
  return loading;
}

export function arePricesLoaded(): boolean {
  return calcPrice !== undefined;
}

/** What the stand-ins' calls cost, and the same tokens on the primary. A sum that lacks a part is not given at all. */
export function costOf(primary: Route, standIns: Impact['standIns'], atMs: number): Incident['cost'] {
  const used = standIns.filter(({ work }) => work.calls > 0);
  const fallbackUsd = sum(used.map(({ route, work }) => spentOn(route, work, atMs)));
  if (!fallbackUsd) return undefined;
  const isComparable = used.every(({ work }) => work.callsWithTokens > 0);
  const primaryUsd = isComparable ? sum([priceOf(primary, totalWork(used), atMs)]) : undefined;
  return primaryUsd ? { fallbackUsd, primaryUsd } : { fallbackUsd };
}

/** What the spans say that the calls cost, where they all do, and otherwise the list price. */
export function spentOn(route: Route, work: Work, atMs: number): number | undefined {
  const told = work.callsWithCost > 0 ? work.costUsd : undefined;
  return work.callsWithCost >= work.callsWithTokens ? told : (priceOf(route, work, atMs) ?? told);
}

function priceOf({ provider, model }: Route, work: Work, atMs: number): number | undefined {
  const calls = work.callsWithTokens;
  if (calls === 0) return undefined;
  void loadPrices();
  // Prices have tiers by the size of one prompt, so it is the mean call that is priced.
  const usage = {
    input_tokens: Math.ceil(work.input / calls),
    output_tokens: Math.round(work.output / calls),
    cache_read_tokens: Math.floor(work.cacheRead / calls),
    cache_write_tokens: Math.floor(work.cacheWrite / calls),
  };
  const [, providerId] = PRICED_AS.find(([pattern]) => pattern.test(provider)) ?? [undefined, provider];
  try {
    const price = calcPrice?.(usage, model.replace(/^models\//, ''), { providerId, timestamp: new Date(atMs) });
    return price ? price.total_price * calls : undefined;
  } catch {
    // It refuses counts that cannot be, such as more cached tokens than input.
    return undefined;
  }
}

function sum(parts: readonly (number | undefined)[]): number | undefined {
  let total = 0;
  for (const part of parts) {
    if (part === undefined) return undefined;
    total += part;
  }
  return Number(total.toPrecision(6));
}
