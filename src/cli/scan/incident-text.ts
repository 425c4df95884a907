import { LEVELS } from '../../incidents/incident.ts';
import type { IncidentRecord } from '../../model/stored.ts';
import { impactFields } from '../../notify/wording/incidents.ts';
import { digits, duration, fields, plural, serviceLabel } from '../../notify/wording/labels.ts';
import { stateOf } from '../../notify/wording/summary.ts';

/** The part of the readable report that tells the incidents: the `most` worst of them, in the order that they began. */
export function incidentsText(incidents: readonly IncidentRecord[], most: number): string[] {
  if (incidents.length === 0) return [];
  const rank = ({ worstLevel }: IncidentRecord): number => LEVELS.indexOf(worstLevel);
  const worst = new Set(
    incidents.toSorted((a, b) => rank(b) - rank(a) || b.impact.sessions - a.impact.sessions).slice(0, most),
  );
  const part = worst.size < incidents.length ? `. These are the worst ${digits(most)}, and --incidents lists all` : '';
  const shown = incidents.filter((incident) => worst.has(incident));
  return [`${plural(incidents.length, 'incident')}${part}:`, '', ...shown.flatMap((each) => [...linesOf(each), ''])];
}

export function timeText(ms: number): string {
  return new Date(ms).toJSON()?.replace(/\.\d+Z$/, 'Z') ?? 'unknown time';
}

function linesOf(incident: IncidentRecord): string[] {
  const { subject, worstLevel, ending, calledAt } = incident;
  const { firstAt = calledAt, lastAt = firstAt, trace } = incident.impact;
  const silence = ending?.how === 'idle' ? ', after which there was no call for a day' : '';
  const end = ending ? `until ${timeText(lastAt)}${silence}` : 'and was still open when the traces end';
  const details = fields(['Lasted', `${duration(lastAt - firstAt)}, ${end}`], ...impactFields(incident), [
    'Trace',
    trace?.traceId,
  ]);
  return [
    `${timeText(firstAt)}  ${serviceLabel(subject)} was ${stateOf(incident, worstLevel)}`,
    ...details.map(({ label, value }) => `  ${`${label}:`.padEnd(14)}${value}`),
  ];
}
