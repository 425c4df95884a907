import { Batches } from '../assemble/batches.ts';
import { type Config, OFFLINE } from '../config/resolve.ts';
import type { Finding } from '../model/finding.ts';
import type { ArrivedSpan, Interest } from '../model/span.ts';
import { Engine, type WayIn } from './engine.ts';

/** Spans within a window of this many may come in any order. */
const WINDOW_SPANS = 20_000;
const MAX_COUNTED_SESSIONS = 100_000;

export interface ReplaySummary {
  spans: number;
  calls: number;
  questions: number;
  sessions: number;
  /** There were more sessions than were counted. */
  sessionsCapped: boolean;
  /** Calls by dialect. */
  dialects: Map<string, number>;
  /** What to say of spans that look like model calls, and that no dialect knows. */
  blindSpots: string[];
}

/** The engine, for saved traces. It runs on the spans' own time, and sends nothing. */
export interface Replay {
  readonly interest: Interest;
  ingest(spans: readonly ArrivedSpan[]): void;
  finish(): ReplaySummary;
}

/** Findings come a window at a time, in the order that they happened. `atMs` is the end of the finding's span. */
export function createReplay(
  config: Config,
  onFinding?: (finding: Finding, atMs: number) => void,
  signals: WayIn['signals'] = { request() {}, signal() {} },
): Replay {
  const summary: ReplaySummary = {
    spans: 0,
    calls: 0,
    questions: 0,
    sessions: 0,
    sessionsCapped: false,
    dialects: new Map(),
    blindSpots: [],
  };
  const sessions = new Set<string>();
  const found: [Finding, number][] = [];
  let nowMs = 0;
  let windowSpans = 0;

  function countSession(service: string, session: string | undefined): void {
    if (session === undefined) return;
    const key = `${service}\n${session}`;
    if (sessions.size < MAX_COUNTED_SESSIONS) sessions.add(key);
    else summary.sessionsCapped ||= !sessions.has(key);
  }

  const engine = new Engine(
    { ...config, ...OFFLINE },
    {
      now: () => nowMs,
      setClock(spanTimeMs) {
        nowMs = spanTimeMs;
      },
      annotate: () => {},
      signals,
      onCall({ service, session, dialect }) {
        summary.calls++;
        summary.dialects.set(dialect, (summary.dialects.get(dialect) ?? 0) + 1);
        countSession(service, session);
      },
      onFinding(finding, { endMs }) {
        if (finding.kind === 'clarify') summary.questions++;
        countSession(finding.service, finding.session);
        found.push([finding, endMs]);
      },
    },
  );
  const { reader, assembler, blindSpots } = engine;
  const batches = new Batches(engine, () => nowMs);

  function release(): void {
    windowSpans = 0;
    for (const [finding, atMs] of found.splice(0).sort(([, a], [, b]) => Math.floor(a) - Math.floor(b))) {
      onFinding?.(finding, atMs);
      config.onFinding?.(finding);
    }
  }

  return {
    interest: reader.interest,
    ingest(spans) {
      summary.spans += spans.length;
      windowSpans += spans.length;
      batches.add(spans);
      if (windowSpans < WINDOW_SPANS) return;
      nowMs = spans.at(-1)?.endMs ?? nowMs;
      assembler.settle();
      nowMs = spans.at(-1)?.endMs ?? nowMs;
      engine.tick();
      batches.forgetOldTraces();
      release();
    },
    finish() {
      engine.finish();
      release();
      return { ...summary, sessions: sessions.size, blindSpots: blindSpots.takeLines(true) };
    },
  };
}
