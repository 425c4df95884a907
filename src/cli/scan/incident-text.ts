import { LEVELS } from '../../incidents/levels.ts';
import type { Snapshot } from '../../incidents/snapshot.ts';
import { impactFields, STATES } from '../../notify/wording/incidents.ts';
import { digits, duration, fields, plural, serviceLabel } from '../../notify/wording/labels.ts';

/** The part of the readable report that tells the incidents: the `most` worst of them, in the order that they began. */
export function incidentsText(incidents: readonly Snapshot[], most: number): string[] {
  if (incidents.length === 0) return [];
  const rank = ({ worstLevel }: Snapshot): number => LEVELS.indexOf(worstLevel);
  const worst = new Set(incidents.toSorted((a, b) => rank(b) - rank(a) || b.sessions - a.sessions).slice(0, most));
  const part = worst.size < incidents.length ? `. These are the worst ${digits(most)}, and --incidents lists all` : '';
  const shown = incidents.filter((incident) => worst.has(incident));
  return [`${plural(incidents.length, 'incident')}${part}:`, '', ...shown.flatMap((each) => [...linesOf(each), ''])];
}

export function timeText(ms: number): string {
  return new Date(ms).toJSON()?.replace(/\.\d+Z$/, 'Z') ?? 'unknown time';
}

function linesOf(snapshot: Snapshot): string[] {
  const { subject, worstLevel, firstMs, lastMs, trace } = snapshot;
  const details = fields(['Lasted', `${duration(lastMs - firstMs)}, ${endText(snapshot)}`], ...impactFields(snapshot), [
    'Trace',
    trace?.traceId,
  ]);
  return [
    `${timeText(firstMs)}  ${serviceLabel(subject)} was ${STATES[worstLevel]}`,
    ...details.map(({ label, value }) => `  ${`${label}:`.padEnd(14)}${value}`),
  ];
}

function endText({ ending, lastMs }: Snapshot): string {
  if (!ending) return 'and was still open when the traces end';
  return `until ${timeText(lastMs)}${ending === 'idle' ? ', after which there was no call for a day' : ''}`;
}
