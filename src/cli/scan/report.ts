import { moveLabels } from '../../common/route-labels.ts';
import { printable } from '../../common/text.ts';
import type { ReplaySummary } from '../../engine/replay.ts';
import type { ClarifyFinding, FallbackFinding, Finding } from '../../model/finding.ts';
import type { ArrivedSpan } from '../../model/span.ts';

/** What JSON.stringify leaves raw, though a terminal acts on it. */
const RAW_IN_JSON = /[\u007f-\u009f\u061c\u2028\u2029\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;
const MAX_TALLIED = 1000;
const MOST_FREQUENT = 5;

/** One line that is safe on a terminal, and that parses back to the very same values. */
export function findingJson(finding: Finding): string {
  return JSON.stringify(finding).replace(RAW_IN_JSON, (raw) => `\\u${raw.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export function findingText(finding: Finding, atMs: number): string {
  const what = finding.kind === 'clarify' ? question(finding) : move(finding);
  const why = finding.kind !== 'clarify' && finding.reason ? ` (${finding.reason})` : '';
  const session = finding.session === undefined ? 'no session' : `session ${printable(finding.session)}`;
  const where = `${printable(finding.service)}, ${session}, trace ${finding.traceId}`;
  return `${time(atMs)}  ${finding.kind.padEnd(9)}  ${what}${why}\n  ${where}`;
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

function time(ms: number): string {
  return new Date(ms).toJSON()?.replace(/\.\d+Z$/, 'Z') ?? 'unknown time';
}

/** The closing lines of the readable report. */
export class Summary {
  readonly #kinds = new Map<string, number>();
  readonly #moves = new Map<string, number>();
  readonly #scopes = new Map<string, number>();
  #findings = 0;

  addSpans(spans: readonly ArrivedSpan[]): void {
    for (const { scope } of spans) tally(this.#scopes, scope || '(unnamed)');
  }

  addFinding(finding: Finding): void {
    this.#findings++;
    tally(this.#kinds, finding.kind);
    if (finding.kind !== 'clarify') tally(this.#moves, `${finding.kind.padEnd(9)}  ${move(finding)}`);
  }

  text(totals: ReplaySummary, problems: number): string {
    const kinds = ranked(this.#kinds).map(([kind, count]) => `${digits(count)} ${kind}`);
    const seen = [
      counted(totals.calls, 'model call'),
      totals.questions > 0 && counted(totals.questions, 'clarifying question'),
      `${totals.sessionsCapped ? 'at least ' : ''}${counted(totals.sessions, 'session')}`,
    ];
    const lines = [
      ...(this.#findings > 0 ? ['', `${counted(this.#findings, 'finding')}: ${kinds.join(', ')}.`] : ['No findings.']),
      ...this.#frequentMoves(),
      `Read ${counted(totals.spans, 'span')}: ${seen.filter(Boolean).join(', ')}.`,
    ];
    if (totals.dialects.size > 0) lines.push(`Dialects: ${listed(ranked(totals.dialects))}.`);
    if (problems > 0) lines.push('Some input could not be read, so findings may be missing or wrong.');
    return [...lines, ...this.#advice(totals)].join('\n');
  }

  #frequentMoves(): string[] {
    if (this.#findings <= MOST_FREQUENT || this.#moves.size === 0) return [];
    const top = ranked(this.#moves).slice(0, MOST_FREQUENT);
    return ['Most frequent:', ...top.map(([label, count]) => `${digits(count).padStart(9)}  ${label}`)];
  }

  #advice({ spans, calls, sessions }: ReplaySummary): string[] {
    if (spans === 0) return ['', 'No model calls: the input is empty, or holds only logs and metrics.'];
    if (calls === 0) {
      return [
        '',
        `No model calls were recognised. The spans come from: ${listed(ranked(this.#scopes).slice(0, MOST_FREQUENT))}.`,
        '  - The LLM client may not be instrumented, or its telemetry may be off.',
        '  - Sampling or a filter may have dropped its spans, or their attributes.',
        '  - If your own spans record the calls, name their keys with --model-keys and --provider-keys.',
      ];
    }
    if (sessions > 0) return [];
    return [
      '',
      'No call names a session, so a move between two turns cannot be seen.',
      'Set session.id on a span of each turn, or name your own key with --session-keys.',
    ];
  }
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

function counted(count: number, noun: string): string {
  return `${digits(count)} ${noun}${count === 1 ? '' : 's'}`;
}

function digits(count: number): string {
  return count.toLocaleString('en-US');
}
