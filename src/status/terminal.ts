import { printable } from '../common/text.ts';
import type { ProcessStatus, Status } from '../model/status.ts';
import { serviceLabel } from '../notify/wording/labels.ts';
import * as words from './words.ts';

const MAX_DECISIONS = 10;
const MAX_ENDED = 3;
/** One long name does not push all the other rows aside. */
const MAX_COLUMN = 44;
const MAX_LINE = 2500;

/** The status for a terminal. No name can move the cursor, or start a line of its own. */
export function statusText(status: Status): string {
  const { routes, incidents, destinations, warnings, processes = [] } = status;
  const when = words.ago(status);
  const names = words.routeNames(status);
  const incidentLines = (shown: Status['incidents']): string[] =>
    shown.flatMap((incident) => [
      words.incidentTitle(incident),
      ...indented([...words.incidentFacts(incident, status), ...(incident.trace?.url ? [incident.trace.url] : [])]),
    ]);
  const routeRows = routes.map((route, index) => [
    words.stateWord(route),
    serviceLabel(route),
    names[index] ?? '',
    words.countsText(route.lastHour) || '-',
    words.routeNotes(route, when).join('; '),
  ]);
  const decisionLines = words
    .decisionRuns(status, when)
    .slice(0, MAX_DECISIONS)
    .flatMap(({ what, verdict }) => [what, `  ${verdict}`]);
  const destinationLines = destinations.map((one) => `${one.name}: ${words.deliveryText(one, when)}`);
  const ended = incidents.filter((one) => one.status === 'resolved');
  const isStopped = processes.length > 0 && !processes.some(({ running }) => running);

  const blocks = [
    [
      `${words.headline(status)}.${isStopped ? ' No process is running now, so this is what was last stored.' : ''}`,
      ...indented(routes.length === 0 ? words.NO_CALLS : incidentLines(words.openIncidents(status))),
    ],
    columns(words.overview(status, when).map(([label, answer]) => [`${label}:`, answer])),
    routes.length > 0 ? columns([['STATE', 'SERVICE', 'ROUTE', 'LAST HOUR', ''], ...routeRows]) : [],
    section('Latest decisions', decisionLines, words.NO_DECISIONS),
    section('Latest incidents that ended', incidentLines(ended.slice(0, MAX_ENDED))),
    section('Destinations', destinationLines, words.NO_DESTINATIONS),
    section('Warnings', warnings),
    section('Processes', columns(processes.map(processRow))),
  ];
  return blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.map((line) => printable(line, MAX_LINE).trimEnd()).join('\n'))
    .join('\n\n');
}

function processRow({ program, folder, running, pid, services, problem }: ProcessStatus): string[] {
  if (problem) return ['unreadable', program, `${folder}: ${problem}`];
  const state = running ? `running${pid ? ` as ${pid}` : ''}` : 'no longer running';
  return [state, program, services.join(', ') || 'no call seen'];
}

function section(title: string, lines: readonly string[], ifEmpty?: string): string[] {
  const body = lines.length === 0 && ifEmpty ? [ifEmpty] : lines;
  return body.length > 0 ? [title, ...indented(body)] : [];
}

function indented(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}

function columns(rows: readonly (readonly string[])[]): string[] {
  const widths = rows[0]?.map((_, index) =>
    Math.max(0, ...rows.map((row) => row[index]?.length ?? 0).filter((width) => width <= MAX_COLUMN)),
  );
  return rows.map((row) => row.map((cell, index) => cell.padEnd(widths?.[index] ?? 0)).join('  '));
}
