import type { CallFacts } from '../model/dialect.ts';
import type { FailureReason, FallbackKind } from '../model/finding.ts';
import type { SpanRef } from '../model/span.ts';
import type { CallRoutes, KnownRoute } from '../routes/routes.ts';

/** What a finding tells of the call that caused it. */
export interface CallNote extends SpanRef {
  readonly finishReason?: string;
  readonly platform?: string;
}

/** A call, as the rules of a lane take it. */
export interface LaneCall extends CallNote {
  readonly outcome: CallFacts['outcome'];
  /** Absent for a failure whose span names no model. */
  readonly routes: CallRoutes | undefined;
  readonly reason: FailureReason | undefined;
  readonly startMs: number;
  readonly agent: string | undefined;
  readonly work: string;
  /** A failure that has no span of its own, just before this call. */
  readonly after: { readonly route: KnownRoute; readonly reason: FailureReason } | undefined;
  /** For a call in the lane that sessionless calls share: it has no parent, or only its library's wrappers. */
  readonly shared: 'bare' | 'wrapped' | undefined;
  /** It came after the root that it belongs to, so its turn is known to be over. */
  readonly straggler: boolean;
  /** For a failure: an earlier call of its lane and trace answered. */
  readonly followsAnswer: boolean;
}

/** The failures since the lane's route last answered. */
export interface Failure {
  /** The lane's own route if that failed, else the latest to fail. */
  route: KnownRoute | undefined;
  reason: FailureReason;
  /** More than one route failed. */
  several: boolean;
  readonly firstEndMs: number;
  lastEndMs: number;
  /** The trace of the latest, until the lane's route answers there. */
  traceId: string | undefined;
  /** When the lane's route was asked again, and answered. Later calls of other traces are not its retries. */
  mendedMs?: number;
}

/** A finding that stands if the turn ends before the lane says otherwise. */
export interface Pending {
  readonly kind: 'switch' | 'exhausted';
  readonly route: KnownRoute;
  readonly reason?: FailureReason;
  readonly startMs: number;
  readonly about: CallNote;
  readonly turnOver: boolean;
}

/** One service × session × agent × type of work. Replicas share these records, so their shape is a stored format. */
export interface Lane {
  service: string | undefined;
  environment?: string;
  agent: string | undefined;
  work: string | undefined;
  /** The next lane of the same session id. Most sessions have one, so a record is the first of a chain. */
  next: Lane | undefined;
  primary: KnownRoute | undefined;
  current: KnownRoute | undefined;
  /** The start of the call that put the lane on `current`. */
  sinceMs: number;
  /** The latest start and the latest end of its calls. */
  startMs: number;
  endMs: number;
  platform: string | undefined;
  failure: Failure | undefined;
  pending: Pending | undefined;
  /** The lane's last move. */
  moved: { readonly kind: FallbackKind; readonly from: KnownRoute; readonly reason?: FailureReason } | undefined;
  /** The route that failed last in a turn reported as exhausted, until something answers. */
  exhausted: KnownRoute | undefined;
}

export function createLane(): Lane {
  return {
    service: undefined,
    agent: undefined,
    work: undefined,
    next: undefined,
    primary: undefined,
    current: undefined,
    sinceMs: 0,
    startMs: 0,
    endMs: 0,
    platform: undefined,
    failure: undefined,
    pending: undefined,
    moved: undefined,
    exhausted: undefined,
  };
}

/** Beyond this many lanes with one session id, the one longest without a call starts afresh. */
const MAX_LANES = 64;

type LaneName = Pick<LaneCall, 'service' | 'environment' | 'agent' | 'work'>;

export function findLane(first: Lane | undefined, { service, environment, agent, work }: LaneName): Lane | undefined {
  let lane = first;
  while (
    lane &&
    (lane.service !== service || lane.environment !== environment || lane.agent !== agent || lane.work !== work)
  )
    lane = lane.next;
  return lane;
}

export function addLane(first: Lane, { service, environment, agent, work }: LaneName): Lane {
  const chain = [first];
  for (let lane = first.next; lane; lane = lane.next) chain.push(lane);
  let lane = first;
  if (chain.length >= MAX_LANES) {
    lane = chain.reduce((stalest, one) => (one.endMs < stalest.endMs ? one : stalest));
    Object.assign(lane, createLane(), { next: lane.next });
  } else if (first.service !== undefined) {
    lane = createLane();
    (chain.at(-1) ?? first).next = lane;
  }
  lane.service = service;
  lane.environment = environment;
  lane.agent = agent;
  lane.work = work;
  return lane;
}

/** A finding, or with `still` the repeat of one, in the lane's own terms. */
export interface Move {
  readonly type: 'found' | 'still';
  readonly kind: FallbackKind;
  readonly from: KnownRoute;
  readonly to: KnownRoute;
  readonly primary: KnownRoute;
  readonly reason: FailureReason | undefined;
  readonly about: CallNote;
}

export interface Verdict {
  readonly moves: readonly Move[];
  /** The call was away from the primary. */
  readonly away: boolean;
  /** The lane has a finding that waits for the turn to end. */
  readonly pending: boolean;
  /** The call answered on another route, but newer calls have been judged, so it moved nothing. */
  readonly late: boolean;
  /** For the debug log. */
  readonly why: string;
}
