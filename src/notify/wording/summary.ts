// An incident in one line, which holds no text from a span.

import { totalOf } from '../../incidents/counts.ts';
import { LASTING } from '../../incidents/health.ts';
import { isOnlyMoves, levelOf, marksOf } from '../../incidents/incident.ts';
import type { IncidentRecord } from '../../model/stored.ts';
import { CAUSES, digits } from './labels.ts';

/** Such as `on the fallback`. It follows "is" or "was". */
export function stateOf(incident: IncidentRecord, level = levelOf(marksOf(incident))): string {
  if (level === 'down') return 'down';
  if (isOnlyMoves(incident)) return level === 'fallback' ? 'moved' : 'partly moved';
  return level === 'fallback' ? 'on the fallback' : 'degraded';
}

/** What is wrong, and for what share of requests. */
export function summaryOf(incident: IncidentRecord): string {
  const { marks, impact } = incident;
  const reason = LASTING.find((one) => marks[one]);
  const isOwn = impact.failures.some((failure) => failure.reason === reason && failure.standIn === undefined);
  const cause = reason && `the ${isOwn ? 'primary' : 'fallback'}'s ${CAUSES[reason]}`;
  const symptom = symptomOf(incident);
  if (!symptom) return 'the primary answers again, but not yet for long';
  return cause ? `${symptom}, and ${cause}` : symptom;
}

function symptomOf(incident: IncidentRecord): string | undefined {
  const { window, isStalled, marks, kinds } = incident;
  const { stoodIn = 0, moved = 0, unanswered = 0, late = 0 } = window;
  const total = totalOf(window);
  if (isStalled) return 'no request gets an answer';
  if (stoodIn + moved + unanswered + late === 0) return undefined;
  if (unanswered + late > stoodIn + moved || (marks.failing && !marks.failing.clearedAt)) {
    if (late === 0) return requests(unanswered, total, ['gets no answer', 'get no answer']);
    const slow = unanswered === 0 ? 'very slow' : 'very slow or unanswered';
    return requests(unanswered + late, total, [`is ${slow}`, `are ${slow}`]);
  }
  const where = isOnlyMoves(incident)
    ? 'to another route, with no failure seen'
    : kinds.at(-1) === 'reroute'
      ? 'to another model than the one asked for'
      : 'to a fallback';
  return requests(stoodIn + moved, total, [`goes ${where}`, `go ${where}`]);
}

/** Such as `9 in 10 requests get no answer`. */
function requests(part: number, total: number, [one, many]: readonly [string, string]): string {
  if (part >= total) return total === 1 ? `the latest request ${one}` : `all requests ${many}`;
  if (total < 10) return `${part} of the last ${total} requests ${part === 1 ? one : many}`;
  const tenths = Math.round((10 * part) / total);
  if (tenths === 10) return `nearly all requests ${many}`;
  return tenths >= 4 ? `${tenths} in 10 requests ${many}` : `1 request in ${digits(Math.round(total / part))} ${one}`;
}
