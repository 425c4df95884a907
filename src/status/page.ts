import { hash } from 'node:crypto';
import { totalOf } from '../incidents/counts.ts';
import { HOUR } from '../incidents/timings.ts';
import type { IncidentStatus, RouteStatus, Status } from '../model/status.ts';
import { serviceLabel } from '../notify/wording/labels.ts';
import { STYLE } from './page-style.ts';
import { MAX_INCIDENTS } from './status.ts';
import * as words from './words.ts';

/** No script, no request, and no style but ours. The page holds it too, for when it is a file. */
export const POLICY = `default-src 'none'; style-src 'sha256-${hash('sha256', STYLE, 'base64')}'; base-uri 'none'; form-action 'none'`;
const REFRESH_SECONDS = 15;
const MAX_LEADING = 3;
/** The worst first, each with the sign that stands for it where colours cannot be told apart. */
const SIGNS = [
  ['unanswered', '✕'],
  ['stoodIn', 'F'],
  ['late', 'L'],
  ['moved', 'M'],
] as const;

/** `live` reloads itself. `saved` is a copy of a live one, and `scan` is about traces, for which nothing was sent. */
type PageKind = 'live' | 'saved' | 'scan';

/** The status as one HTML file, which needs no other. */
export function statusPage(status: Status, kind: PageKind): string {
  const { time, routes, incidents, warnings } = status;
  const when = kind === 'live' ? words.ago(status) : words.onTheClock(status);
  const headline = words.headline(status) + (kind === 'scan' && routes.length > 0 ? ' as the traces end' : '');
  const open = words.openIncidents(status);
  const names = words.routeNames(status);
  const stamp = `${time.slice(0, 10)} ${time.slice(11, 19)} UTC`;
  const about = {
    live: `${stamp} · reloads every ${REFRESH_SECONDS} s`,
    saved: `as of ${stamp}`,
    scan: routes.length > 0 ? `saved traces that end at ${stamp}` : 'saved traces',
  };
  const warningRows = warnings.map((warning) => html`<li>${warning}</li>`);
  const routeRows = routes.map((route, index) => routeRow(route, names[index] ?? '', status, when));
  const incidentRows = incidents.map((incident) => incidentRow(incident, status));
  const incidentsTitle = incidents.length < MAX_INCIDENTS ? 'Incidents' : `Incidents (the first ${MAX_INCIDENTS})`;
  const sections = [
    section('Warnings', warningRows),
    section('Routes', routeRows, { lead: key() }),
    section(incidentsTitle, incidentRows, { ifEmpty: 'None in the last 30 days.' }),
    kind !== 'scan' && alerting(status, when),
  ];
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="content-security-policy" content="${POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
${kind === 'live' && html`<meta http-equiv="refresh" content="${String(REFRESH_SECONDS)}">`}
<title>${headline} · fallback-alert</title>
<style>${new Markup(STYLE)}</style>
<header class="${routes[0] ? (routes[0].level ?? 'ok') : 'idle'}">
<small>fallback-alert · ${about[kind]}</small>
<h1>${headline}</h1>
${open.slice(0, MAX_LEADING).map((incident) => html`<p>${words.incidentTitle(incident)}</p>`)}
${open.length > MAX_LEADING && html`<p>The others are under Incidents, below the routes.</p>`}
${routes.length === 0 && kind !== 'scan' && words.NO_CALLS.map((line) => html`<p>${line}</p>`)}
<dl>${words.overview(status, when).map(([label, answer]) => html`<dt>${label}</dt><dd>${answer}</dd>`)}</dl>
</header>
<main>${sections}</main>
</html>
`.text;
}

function alerting(status: Status, when: words.When): Markup[] {
  const decisionRows = words
    .decisionRuns(status, when)
    .map(({ told, what, verdict }) => row(told ? 'alert' : 'quiet', what, [verdict]));
  const destinationRows = status.destinations.map((one) =>
    row(one.problem ? 'failing' : one.lastSentAt ? 'ok' : 'idle', one.name, [words.deliveryText(one, when)]),
  );
  return [
    section('Decisions', decisionRows, { ifEmpty: words.NO_DECISIONS }),
    section('Destinations', destinationRows, { ifEmpty: words.NO_DESTINATIONS }),
  ];
}

function routeRow(route: RouteStatus, name: string, status: Status, when: words.When): Markup {
  const counts = words.countsText(route.lastHour);
  return html`<li class="route">${tag(words.stateWord(route))}
<div><b>${name}</b> in ${serviceLabel(route)}<small>${words.routeNotes(route, when).join(' · ')}</small></div>
<div>${strip(route, status)}<small>${counts ? `Last hour: ${counts}` : 'Last hour: no request of its own'}</small></div></li>`;
}

/** A cell for each hour. It shows the worst fate that a tenth of the requests had, or else the worst that any had. */
function strip({ hours = [] }: RouteStatus, { time }: Status): Markup {
  const thisHour = Math.floor(Date.parse(time) / HOUR) * HOUR;
  const byStart = new Map(hours.map((hour) => [Date.parse(hour.time), hour]));
  const labels: string[] = [];
  const cells = Array.from({ length: 24 }, (_, index) => {
    const counts = byStart.get(thisHour - (23 - index) * HOUR);
    if (!counts || totalOf(counts) === 0) return new Markup('<i></i>');
    const label = `${counts.time.slice(11, 16)} UTC: ${words.countsText(counts)}`;
    const many = SIGNS.find(([fate]) => 10 * counts[fate] >= totalOf(counts));
    const [fate, sign] = many ?? SIGNS.find(([fate]) => counts[fate] > 0) ?? ['answered', ''];
    if (sign) labels.push(label);
    return html`<i class="${sign && !many ? `${fate} few` : fate}" title="${label}">${sign}</i>`;
  });
  return html`<div class="strip" role="img" aria-label="Trouble in the last 24 hours: ${labels.join('; ') || 'none'}">${cells}</div>`;
}

function key(): Markup {
  const fates = [['answered', ''] as const, ...SIGNS].map(
    ([fate, sign]) => html`<span><i class="${fate}">${sign}</i>${words.FATE_WORDS[fate]}</span>`,
  );
  return html`<small class="key"><span>The last 24 hours, oldest first:</span>${fates}
<span><i class="stoodIn few">F</i>under a tenth</span><span><i></i>no request</span></small>`;
}

function incidentRow(incident: IncidentStatus, status: Status): Markup {
  const { trace, level, endedAt } = incident;
  const link =
    trace?.url && /^https?:/.test(trace.url)
      ? html`<a href="${trace.url}">Open a trace in Jaeger</a>`
      : trace && `Trace ${trace.id}`;
  const details = [...words.incidentFacts(incident, status), ...(link ? [link] : [])];
  return row(endedAt ? 'resolved' : level, words.incidentTitle(incident), details);
}

function row(state: string, title: string, details: readonly (string | Markup)[]): Markup {
  return html`<li>${tag(state)}<div>${title}${details.map((detail) => html`<small>${detail}</small>`)}</div></li>`;
}

function tag(state: string): Markup {
  return html`<span class="tag ${state}">${state}</span>`;
}

function section(title: string, rows: Markup[], { lead, ifEmpty }: { lead?: Markup; ifEmpty?: string } = {}): Markup {
  if (rows.length === 0 && !ifEmpty) return html``;
  return html`<section><h2>${title}</h2>${lead}<ul class="rows">${rows.length > 0 ? rows : html`<li>${ifEmpty}</li>`}</ul></section>`;
}

/** HTML of our own. Anything else that goes into a template is text. */
class Markup {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

type Part = Markup | string | false | undefined | readonly Part[];

function html(template: TemplateStringsArray, ...parts: Part[]): Markup {
  return new Markup(String.raw({ raw: template }, ...parts.map(markupOf)));
}

function markupOf(part: Part): string {
  if (typeof part === 'string') return part.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
  if (part instanceof Markup) return part.text;
  return part ? part.map(markupOf).join('') : '';
}
