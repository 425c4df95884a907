import { SLACK_MS } from '../common/clock-slack.ts';
import type { Facts } from '../model/facts.ts';
import type { CallSpan, Placement, Root, SpanNode } from './trace.ts';

/** Deeper ancestors are not read. It also ends a walk through spans that name one another as parents. */
export const MAX_DEPTH = 256;

function emptyPlacement(): Placement {
  return {
    session: undefined,
    agent: undefined,
    platform: undefined,
    primary: undefined,
    wanted: undefined,
    enclosing: undefined,
    nesting: 0,
    gap: undefined,
    top: undefined,
    parentless: undefined,
    inRequest: false,
    waits: false,
  };
}

/** Stands in until a call is placed. */
export const UNPLACED = emptyPlacement();

/** Reads a span's session, agent and platform from the span, else its ancestors. `root` bridges a gap in them. */
export function placeNode(start: SpanNode, root?: SpanNode): Placement {
  const place = emptyPlacement();
  let weakSession: string | undefined;
  /** No agent or step lies between the start and this node. */
  let near = true;
  let inStep = false;
  let ownAgent: string | undefined;
  let turn: SpanNode | undefined;
  let node: SpanNode | undefined = start;
  for (let depth = 0; node && depth < MAX_DEPTH; depth++) {
    if (node.state === 'missing') {
      // The span around a conversation may be an hour away.
      if (turn) break;
      const needsParent = depth === 1 && start.facts()?.call?.needsParent;
      place.waits ||= place.session === undefined || place.agent === undefined || needsParent === true;
      place.gap ??= node;
      // Whatever is missing, the root is above it.
      [node, root, near] = [root, undefined, false];
      continue;
    }
    const facts: Facts | undefined = node.facts(place.session === undefined);
    if (facts) {
      if (facts.weakSession) weakSession = facts.session ?? weakSession;
      else place.session ??= facts.session;
      place.platform ??= facts.platform;
      // A tool has a model of its own, whichever one the user picked for the conversation.
      if (!inStep) place.primary ??= facts.primary;
      inStep ||= facts.role === 'step' && place.agent !== undefined;
      place.inRequest ||= facts.role === 'request';
      // The turns of an agent or a tool are only steps of the user's.
      if (facts.role === 'turn') turn ??= node;
      else if (facts.agent !== undefined) turn = undefined;
      if (depth === 0) ownAgent = facts.agent;
      if (near && depth > 0) near = readNear(place, node, facts, ownAgent);
      place.agent ??= agentOf(place, node, facts);
    }
    if (!node.parent && !place.gap) {
      place.top = node;
      if (node.isTop && !place.inRequest && isLibrarys(facts)) place.parentless = depth === 0 ? 'bare' : 'wrapped';
    }
    node = node.parent;
  }
  place.session ??= weakSession;
  if (turn) {
    place.top = turn;
    place.parentless = undefined;
  }
  return place;
}

/**
 * Whether a local root is the span around a turn. Below a parent in another process, a call or its wrapper is not: the
 * turn is that parent's, and more calls may follow.
 */
export function spansTurn(root: SpanNode): boolean {
  if (root.isTop) return true;
  const facts = root.facts();
  return facts?.role === 'request' || !(facts?.call || facts?.role === 'wrapper');
}

/** The ended root that a call belongs to. Another service's, or an earlier request's to the same service, is not it. */
export function rootOf({ trace, service, startMs }: CallSpan): Root | undefined {
  if (!trace.roots) return undefined;
  let top: Root | undefined;
  for (let index = trace.roots.length - 1; index >= 0; index--) {
    const root = trace.roots[index];
    if (root?.service !== service) continue;
    if (root.startMs <= startMs + SLACK_MS && root.endMs >= startMs - SLACK_MS) return root;
    if (root.node.isTop) top = root;
  }
  return top;
}

/** Whether `ancestor` is `node`, or above it. */
export function holds(ancestor: SpanNode, node: SpanNode | undefined): boolean {
  for (let depth = 0; node && depth < MAX_DEPTH; depth++, node = node.parent) if (node === ancestor) return true;
  return false;
}

/** A span that a library makes for one request to a model or an agent. The app's retry would be another such span. */
function isLibrarys(facts: Facts | undefined): boolean {
  return !!facts && (!!facts.call || facts.role === 'wrapper' || (facts.agent !== undefined && facts.role !== 'step'));
}

/** Notes what holds only within one agent. Returns whether the ancestors above are still within it. */
function readNear(place: Placement, node: SpanNode, facts: Facts, ownAgent: string | undefined): boolean {
  if (facts.role === 'step') return false;
  if (facts.wanted) place.wanted ??= facts;
  if (facts.call && (ownAgent === undefined || facts.agent === undefined || facts.agent === ownAgent)) {
    place.enclosing = node;
    place.nesting++;
    place.waits ||= node.state === 'open';
    return true;
  }
  return facts.agent === undefined;
}

function agentOf(place: Placement, node: SpanNode, facts: Facts): string | undefined {
  if (facts.role !== 'step' || !node.parent) return facts.agent;
  if (node.parent.state === 'missing') place.waits = true;
  return node.parent.facts()?.role === 'alternatives' ? undefined : facts.agent;
}
