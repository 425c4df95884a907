import { moveLabels } from '../../common/route-labels.ts';
import { printable } from '../../common/text.ts';
import { likelySessionKey } from '../../dialects/likely-keys.ts';
import type { ReplaySummary } from '../../engine/replay.ts';
import type { ClarifyFinding, FallbackFinding, Finding } from '../../model/finding.ts';
import type { Incident } from '../../model/incident.ts';
import type { Signal } from '../../model/signal.ts';
import type { ArrivedSpan } from '../../model/span.ts';
import { digits, plural, serviceLabel } from '../../notify/wording/labels.ts';
import { timeText } from './incident-text.ts';

/** What JSON.stringify leaves raw, though a terminal acts on it. */
const RAW_IN_JSON = /[\u007f-\u009f\u061c\u2028\u2029\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;
const MAX_TALLIED = 1000;
/** How many spans are searched for a key that may name the session. */
const SEARCHED_SPANS = 2_000;
const MOST_FREQUENT = 5;
/** A list of findings that is longer than this is folded to its first half. */
const MAX_LISTED = 20;

/** One line that is safe on a terminal, and that parses back to the very same values. */
export function jsonLine(value: Finding | Incident): string {
  return JSON.stringify(value).replace(RAW_IN_JSON, (raw) => `\\u${raw.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

function findingText(finding: Finding, atMs: number): string {
  const what = finding.kind === 'clarify' ? question(finding) : move(finding);
  const why = finding.kind !== 'clarify' && finding.reason ? ` (${finding.reason})` : '';
  const session = finding.session === undefined ? 'no session' : `session ${printable(finding.session)}`;
  const where = `${printable(serviceLabel(finding))}, ${session}, trace ${finding.traceId}`;
  return `${timeText(atMs)}  ${finding.kind.padEnd(9)}  ${what}${why}\n  ${where}`;
}

function move({ from, to }: FallbackFinding): string {
  return moveLabels(from, to)
    .map((label) => printable(label))
    .join(' -> ');
}

function question({ outcome, disposition, fallback, lateFailure }: ClarifyFinding): string {
  const notes = [`delivery: ${disposition}`, lateFailure && 'failed late', fallback && 'text tried after the card'];
  return `${outcome} (${notes.filter(Boolean).join(', ')})`;
}

/** The readable report, from the findings on. */
export class ScanReport {
  readonly #listed: string[] = [];
  readonly #kinds = new Map<string, number>();
  /** By kind and route keys, which are the same for all the snapshots of a model. */
  readonly #moves = new Map<string, { label: string; count: number }>();
  readonly #scopes = new Map<string, number>();
  #findings = 0;
  #spans = 0;
  #sessionKey: string | undefined;

  addSpans(spans: readonly ArrivedSpan[]): void {
    for (const span of spans) {
      tally(this.#scopes, span.scope || '(unnamed)');
      if (this.#spans++ < SEARCHED_SPANS) this.#sessionKey ??= likelySessionKey(span);
    }
  }

  addFinding(finding: Finding, atMs: number): void {
    if (this.#findings++ < MAX_LISTED) this.#listed.push(findingText(finding, atMs));
    tally(this.#kinds, finding.kind);
  }

  addSignal(signal: Signal): void {
    if (signal.type !== 'found') return;
    const { finding, fromKey, toKey } = signal;
    const key = JSON.stringify([finding.kind, fromKey, toKey]);
    const label = `${finding.kind.padEnd(9)}  ${move(finding)}`;
    const row = this.#moves.get(key) ?? { label, count: 0 };
    // The shortest spelling is the one without a snapshot's date.
    if (row.count > 0 || this.#moves.size < MAX_TALLIED)
      this.#moves.set(key, { label: label.length < row.label.length ? label : row.label, count: row.count + 1 });
  }

  findings(): string[] {
    if (this.#findings === 0) return ['No findings.'];
    const shown = this.#findings > MAX_LISTED ? this.#listed.slice(0, MAX_LISTED / 2) : this.#listed;
    const folded = this.#findings - shown.length;
    const kinds = ranked(this.#kinds).map(([kind, count]) => `${digits(count)} ${kind}`);
    return [
      ...shown,
      ...(folded > 0 ? [`... and ${digits(folded)} more, which --json lists.`] : []),
      '',
      `${plural(this.#findings, 'finding')}: ${kinds.join(', ')}.`,
      ...this.#frequentMoves(),
    ];
  }

  /** What was read, and what may have been missed. */
  closing(totals: ReplaySummary, problems: number): string[] {
    const seen = [
      plural(totals.calls, 'model call'),
      totals.questions > 0 && plural(totals.questions, 'clarifying question'),
      `${totals.sessionsCapped ? 'at least ' : ''}${plural(totals.sessions, 'session')}`,
    ];
    const lines = [`Read ${plural(totals.spans, 'span')}: ${seen.filter(Boolean).join(', ')}.`];
    if (totals.dialects.size > 0) lines.push(`Dialects: ${listed(ranked(totals.dialects))}.`);
    if (problems > 0) lines.push('Some input could not be read, so findings may be missing or wrong.');
    return [...lines, ...this.#advice(totals)];
  }

  #frequentMoves(): string[] {
    if (this.#findings <= MOST_FREQUENT || this.#moves.size === 0) return [];
    const rows = new Map<string, number>();
    for (const { label, count } of this.#moves.values()) rows.set(label, (rows.get(label) ?? 0) + count);
    const top = ranked(rows).slice(0, MOST_FREQUENT);
    return ['Most frequent:', ...top.map(([label, count]) => `${digits(count).padStart(9)}  ${label}`)];
  }

  #advice({ spans, calls, sessions, blindSpots }: ReplaySummary): string[] {
    if (spans === 0) return ['', 'No model calls: the input is empty, or holds only logs and metrics.'];
    if (calls === 0 && blindSpots.length > 0) return ['', 'No model calls were recognised.', ...blindSpots];
    if (calls === 0) {
      return [
        '',
        `No model calls were recognised. The spans come from: ${listed(ranked(this.#scopes).slice(0, MOST_FREQUENT))}.`,
        '  - The LLM client may not be instrumented, or its telemetry may be off.',
        '  - Sampling or a filter may have dropped its spans, or their attributes.',
        '  - If your own spans record the calls, name their keys with --model-keys and --provider-keys.',
      ];
    }
    if (sessions > 0) return blindSpots.length > 0 ? ['', ...blindSpots] : [];
    return [
      '',
      ...blindSpots,
      'No call names a session, so a move between two turns cannot be seen.',
      sessionAdvice(this.#sessionKey),
    ];
  }
}

function sessionAdvice(key: string | undefined): string {
  if (key === undefined) return 'Set session.id on a span of each turn, or name your own key with --session-keys.';
  if (key === 'session.id') return 'The spans have session.id, but it is scrubbed or on no span of a turn.';
  return `The spans have the key ${printable(key)}. If that is the session, add --session-keys ${printable(key)}`;
}

function tally(counts: Map<string, number>, key: string): void {
  const count = counts.get(key);
  if (count !== undefined || counts.size < MAX_TALLIED) counts.set(key, (count ?? 0) + 1);
}

function ranked(counts: ReadonlyMap<string, number>): [string, number][] {
  return [...counts].sort(([, a], [, b]) => b - a);
}

function listed(counts: [string, number][]): string {
  return counts.map(([name, count]) => `${printable(name)} (${digits(count)})`).join(', ');
}
