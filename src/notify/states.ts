import { incidentOf, isStale, marksOf } from '../incidents/incident.ts';
import type { IncidentState } from '../model/incident.ts';
import type { IncidentRecord } from '../model/stored.ts';
import { link } from './wording/labels.ts';
import { stateOf, summaryOf } from './wording/summary.ts';

/** An open incident for those who follow it outside the chat, whatever the chat has been told. */
export function incidentStateOf(record: IncidentRecord, now: number, jaegerUrl: string | undefined): IncidentState {
  const marks = isStale(record, now) ? [] : marksOf(record);
  const { trace } = record.impact;
  return {
    incident: incidentOf(record),
    severity: marks.includes('down') ? 'critical' : marks.length > 0 ? 'warning' : 'info',
    summary: `${stateOf(record)}: ${summaryOf(record)}`,
    ...(trace?.sampled && { trace: link(trace, jaegerUrl) }),
  };
}
