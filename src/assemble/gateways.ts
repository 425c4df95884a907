import { LRUCache } from 'lru-cache';
import { ownCopy } from '../common/span-text.ts';
import type { CallFacts } from '../model/dialect.ts';
import { sameRequest } from './duplicates.ts';
import { holds, placeNode } from './placement.ts';
import { byEnd } from './times.ts';
import type { CallSpan, SpanNode } from './trace.ts';

const MAX_LEARNT = 1_000;
/** Between an app's call and the gateway's root there is only an HTTP client's span, or a proxy's few. */
const MAX_HOPS = 8;

/**
 * An app and its gateway may both trace one request. That is one call: the gateway knows the attempts, and the app knows
 * the session and the agent. Their spans come in different batches, so this learns which spans are worth waiting for.
 */
export class Gateways {
  /** By a gateway's service: whether its clients' spans come here too. */
  readonly #hasClients = new LRUCache<string, boolean>({ max: MAX_LEARNT });
  /** The services and models whose gateway's spans come here too. */
  readonly #hasGateway = new LRUCache<string, true>({ max: MAX_LEARNT });

  /** Whether the other side's spans are likely to come. */
  awaitsOtherSide(span: CallSpan): boolean {
    if (span.place.top?.caller && clientOf(span) === 'missing') {
      return this.#hasClients.get(span.service) ?? span.place.inRequest;
    }
    if (this.#hasGateway.size === 0 || !this.#hasGateway.has(keyOf(span))) return false;
    return !span.trace.waiting.some((other) => {
      const client = other.service !== span.service && clientOf(other);
      return typeof client === 'object' && holds(span.node, client);
    });
  }

  /** A failover of a gateway that has such clients is told as theirs, which is worth the wait. */
  hasClients({ service }: CallSpan): boolean {
    return this.#hasClients.get(service) === true;
  }

  /** The other side's spans did not come in time. */
  gaveUpOn(span: CallSpan): void {
    this.#hasGateway.delete(keyOf(span));
    if (span.place.top?.caller) this.#hasClients.set(span.service, false);
  }

  /** Of a trace's `waiting` calls, returns those that are left when each gateway's are joined to its client's. */
  join(waiting: CallSpan[], passed: readonly CallSpan[]): CallSpan[] {
    const all = [...passed, ...waiting];
    const attempts = new Map<CallSpan, CallSpan[]>();
    for (const span of all) {
      const node = span.isFolded || !span.place.top?.caller ? undefined : clientOf(span);
      const client =
        node && all.find((one) => one.node === node || one.duplicates.some((other) => other.node === node));
      if (client && client.service !== span.service) attempts.set(client, [...(attempts.get(client) ?? []), span]);
    }
    let left = waiting;
    for (const [client, inners] of attempts) {
      this.#hasClients.set(inners[0]?.service ?? '', true);
      this.#hasGateway.set(ownCopy(keyOf(client)), true);
      if (inners.some((inner) => inner.passed)) {
        left = left.filter((span) => span !== client);
      } else if (client.place.waits && !client.passed) {
        for (const inner of inners) inner.place.waits = true;
      } else {
        const isNews = fold(client, inners.sort(byEnd));
        left = left.filter((span) => !client.duplicates.includes(span));
        if (client.passed && isNews) left.push(client);
      }
    }
    return left;
  }
}

function keyOf({ service, node }: CallSpan): string {
  return `${service}\n${node.facts()?.call?.requestModel}`;
}

/** The call in another process that this one serves. */
function clientOf({ place, node: start }: CallSpan): SpanNode | 'missing' | undefined {
  let node = (place.top ?? placeNode(start).top)?.caller;
  for (let hops = 0; node && hops < MAX_HOPS; hops++, node = node.parent ?? node.caller) {
    if (node.state === 'missing') return 'missing';
    const facts = node.facts();
    if (facts?.call) return node;
    if (facts?.agent !== undefined) return undefined;
  }
  return undefined;
}

/**
 * The client's span stands for the last attempt, and the others become the client's calls. The first route keeps the
 * client's name for it, which is all that is known when the gateway's spans are late. Returns whether a fallback showed.
 */
function fold(client: CallSpan, attempts: readonly CallSpan[]): boolean {
  const first = attempts[0]?.call;
  const last = attempts.findLast(({ call }) => call.outcome === client.call.outcome);
  const { provider, requestModel, address, port } = client.call;
  const isFirstRoute = (call: CallFacts): boolean => sameRequest(call, first);
  // The gateway has its own clock.
  const lastEndMs = attempts.at(-1)?.endMs ?? client.endMs;
  const skewMs = lastEndMs > client.endMs || lastEndMs < client.startMs ? lastEndMs - client.endMs : 0;
  for (const attempt of attempts) {
    attempt.isFolded = true;
    attempt.service = client.service;
    attempt.environment = client.environment;
    attempt.version = client.version;
    attempt.place = { ...client.place, waits: false };
    attempt.startMs -= skewMs;
    attempt.endMs -= skewMs;
    if (attempt !== last && isFirstRoute(attempt.call))
      attempt.call = { ...attempt.call, provider, requestModel, address, port };
  }
  const failures = attempts.filter((attempt) => attempt !== last && attempt.call.outcome === 'failed');
  client.startMs = Math.max(client.startMs, ...failures.map(({ endMs }) => endMs));
  client.duplicates = [...client.duplicates, ...attempts.filter((attempt) => !failures.includes(attempt))];
  if (!last) return failures.length > 0;

  const moved = !isFirstRoute(last.call);
  const { usage = last.call.usage, costUsd = last.call.costUsd } = client.call;
  const known = { ...client.call, usage, costUsd, reason: last.call.reason };
  if (last.call.outcome === 'answered') {
    const responseModel = last.call.responseModel ?? last.call.requestModel;
    client.call = { ...known, responseModel, responseProvider: moved ? last.call.provider : undefined };
  } else {
    client.call = moved ? { ...known, provider: last.call.provider, requestModel: last.call.requestModel } : known;
  }
  return failures.length > 0;
}
