import { LRUCache } from 'lru-cache';
import { ownCopy } from '../common/span-text.ts';
import { hasResponse, lacksOutput } from '../dialects/outcome.ts';
import type { CallFacts } from '../model/dialect.ts';
import type { CallSpan } from './trace.ts';

const MAX_MODELS = 1_000;
const MAX_HABITS_PER_MODEL = 16;
/** A call that ends this soon after a request of its own has made no other. */
const LAST_REQUEST_MS = 250;

/** How one library's calls to one model have ended, with no error. */
interface Habit {
  readonly scope: string;
  readonly streams: boolean | undefined;
  countsOutput: boolean;
  withResponse: number;
  silent: number;
}

/**
 * A silent call is one whose span shows neither an error nor a response. That is all that some libraries ever record,
 * and all that others leave of a stream that broke, so only other spans can tell which it is.
 */
export class Silences {
  readonly #habits = new LRUCache<string, Habit[]>({ max: MAX_MODELS });

  /** The call's facts, corrected if it was silent and did not answer. */
  explain({ call, node, scope, endMs }: CallSpan): CallFacts {
    if (call.outcome === 'failed') return call;
    const isSilent = !hasResponse(call);
    const request = isSilent ? node.failedRequest : undefined;
    if (request && endMs - request.endMs < LAST_REQUEST_MS) return { ...call, ...request.ending };
    if (call.outcome === 'aborted' || (call.work ?? 'text') !== 'text') return call;
    const habit = this.#habitOf(call, scope);
    if (!isSilent) {
      habit.withResponse++;
      habit.countsOutput ||= !!call.usage?.output;
      return habit.countsOutput && lacksOutput(call) ? { ...call, outcome: 'failed', reason: 'server_error' } : call;
    }
    // Where the spans do not say which calls are streams, a library that records nothing of those shows by their number.
    if (habit.withResponse === 0 || (!habit.streams && ++habit.silent > habit.withResponse + 1)) return call;
    return { ...call, outcome: call.usage ? 'failed' : 'aborted', reason: 'server_error' };
  }

  #habitOf({ requestModel = '', streams }: CallFacts, scope: string): Habit {
    const habits = this.#habits.get(requestModel) ?? [];
    for (const habit of habits) if (habit.scope === scope && habit.streams === streams) return habit;
    const habit = { scope: ownCopy(scope), streams, countsOutput: false, withResponse: 0, silent: 0 };
    this.#habits.set(ownCopy(requestModel), [...habits, habit].slice(-MAX_HABITS_PER_MODEL));
    return habit;
  }
}
