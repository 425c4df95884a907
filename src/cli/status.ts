import { resolve } from 'node:path';
import querystring from 'node:querystring';
import { parseArgs } from 'node:util';
import { withoutUndefined } from '../common/plain-data.ts';
import { isRecord, messageOf, parseJson } from '../common/text.ts';
import { SettingSource } from '../config/source.ts';
import { stateHome } from '../config/state-folder.ts';
import { openIn, review } from '../incidents/lifecycle.ts';
import { loadPrices } from '../incidents/prices.ts';
import type { ProcessStatus, Status } from '../model/status.ts';
import type { ChannelLog, History, JournalRecord, RouteIndex, RouteRecord } from '../model/stored.ts';
import { serviceLabel } from '../notify/wording/labels.ts';
import { statusPage } from '../status/page.ts';
import { emptyJournal, type Records, statusOf } from '../status/status.ts';
import { statusText } from '../status/terminal.ts';
import { foldersIn, readFolder, type SlotContent } from '../store/folder-reader.ts';
import { hermesStateFolders } from './hermes/home.ts';
import { Terminal } from './scan/terminal.ts';
import { UsageError } from './settings.ts';

const TIMEOUT_MS = 10_000;

export const usage = `Usage: fallback-alert status [URL] [--json | --html]

Shows what is in trouble, each route's calls, and why each finding did or did not alert.

With no URL it reads the state folders of this user's processes, Hermes's, and the one in
FALLBACK_ALERT_STATE_DIR. With the URL of a \`serve\` it asks that, and sends
FALLBACK_ALERT_BEARER_TOKEN if that is set.

  --json   Print the status as JSON
  --html   Print it as a page, in one file

Exits 1 while a route is down or on a fallback, 2 if the status cannot be had, and otherwise 0.`;

const NO_FOLDERS = `No model call has been seen: no process of this user has kept a state folder.
  An app keeps one once it has a destination. Set one, check it with \`fallback-alert test\`, and call a model.
  If the app names its own folder, set FALLBACK_ALERT_STATE_DIR to that.
  For a stage in a container, on another machine or with Redis, give its URL: fallback-alert status http://HOST:PORT
  For an app with Redis or with no folder, call processor.status().`;

export async function run(args: string[]): Promise<number> {
  const options = { json: { type: 'boolean' }, html: { type: 'boolean' } } as const;
  const { values, positionals } = parseArgs({ args, options, allowPositionals: true });
  const [url, ...others] = positionals;
  if (others.length > 0) throw new UsageError('status takes at most one URL.');
  if (values.json && values.html) throw new UsageError('status takes --json or --html, and not both.');
  const status = await (url === undefined ? readStatus() : fetchStatus(url));
  const terminal = new Terminal(process.stdout, process.stderr);
  if (values.json) terminal.print(JSON.stringify(status, null, 2));
  else if (values.html) terminal.print(statusPage(status, 'saved'));
  else terminal.print(status.processes?.length === 0 ? NO_FOLDERS : statusText(status));
  await terminal.flush();
  if (status.incidents.some(({ status, level }) => status === 'open' && level !== 'degraded')) return 1;
  return status.processes?.some(({ problem }) => problem) ? 2 : 0;
}

async function readStatus(): Promise<Status> {
  const named = new SettingSource(process.env).text('STATE_DIR', undefined);
  const folders = new Map<string, string | undefined>([
    ...[...foldersIn(stateHome()), ...(named ? [named] : [])].map((path) => [resolve(path), undefined] as const),
    ...hermesStateFolders().map(({ profile, path }) => [path, `Hermes (${profile})`] as const),
  ]);
  const now = Date.now();
  const sources: Records[] = [];
  const processes: ProcessStatus[] = [];
  for (const [folder, label] of folders) {
    try {
      for (const slot of readFolder(folder)) {
        const { path, program = path, running, pid, problem } = slot;
        const records = recordsIn(slot, now);
        const services = [...new Set(records.routes.flatMap(({ subject }) => (subject ? serviceLabel(subject) : [])))];
        // One record of the wrong shape then costs its own process, and no other.
        statusOf([records], now);
        sources.push(records);
        processes.push(withoutUndefined({ program: label ?? program, folder: path, running, pid, services, problem }));
      }
    } catch (error) {
      processes.push({ program: label ?? 'unknown', folder, running: false, services: [], problem: messageOf(error) });
    }
  }
  if (sources.some(({ incidents }) => incidents.length > 0)) await loadPrices();
  return { ...statusOf(sources, now), processes: processes.sort((a, b) => Number(b.running) - Number(a.running)) };
}

/** A folder may hold the records of earlier destinations too. Those of the latest to be used are shown. */
function recordsIn({ tables, running }: SlotContent, now: number): Records {
  const read = <T>(table: string, key = '') => tables.get(table)?.get(key)?.record as T | undefined;
  const audience = [...((tables.get('journal') ?? tables.get('routes'))?.keys() ?? [])].at(-1);
  const routes = (read<RouteIndex>('routes', audience)?.ids ?? []).flatMap(
    (id) => read<RouteRecord>('health', id) ?? [],
  );
  // Nobody is left to end the incidents of a process that has gone, so this copy of them is brought up to date.
  if (!running) for (const record of routes.filter(openIn)) review(record, now);
  const all = [
    ...(read<History>('history', audience)?.incidents ?? []),
    ...routes.flatMap(({ incident }) => incident ?? []),
  ];
  return {
    routes,
    incidents: [...new Map(all.map((incident) => [incident.id, incident])).values()],
    journal: read<JournalRecord>('journal', audience) ?? emptyJournal(),
    told: (channel) => read<ChannelLog>('told', channel),
  };
}

async function fetchStatus(given: string): Promise<Status> {
  const text = given.includes('://') ? given : `http://${given}`;
  // A URL may hold the token, so it is never quoted whole.
  if (!URL.canParse(text) || !/^https?:/i.test(text))
    throw new UsageError('status takes a URL such as http://127.0.0.1:4318.');
  const { origin, pathname, password } = new URL(text);
  const source = new SettingSource(process.env);
  const token = password ? querystring.unescape(password) : source.secret('BEARER_TOKEN', undefined);
  if (source.problems.length > 0) throw new UsageError(source.problems.join(' '));
  const failure = (why: string): UsageError => new UsageError(`Cannot get the status from ${origin}: ${why}`);

  const [code, body] = await fetch(origin + pathname.replace(/(\/status)?\/*$/, '/status'), {
    // As a password, any character of the token is safe in a header, and so is never quoted in an error.
    headers: token ? { authorization: `Basic ${Buffer.from(`:${token}`).toString('base64')}` } : {},
    signal: AbortSignal.timeout(TIMEOUT_MS),
  })
    .then(async (response) => [response.status, parseJson(await response.text())] as const)
    .catch((error: Error) => {
      throw failure(
        `${messageOf(error.cause ?? error) || 'no connection'}. Is \`fallback-alert serve\` listening there?`,
      );
    });
  if (code === 401) throw failure('the token is missing or wrong. Set FALLBACK_ALERT_BEARER_TOKEN.');
  if (code === 200 && isStatus(body)) return body;
  const message = isRecord(body) && code === 403 ? body.message : undefined;
  throw failure(`it answered HTTP ${code} with no status. ${message ?? 'Is it `fallback-alert serve`, 0.3 or later?'}`);
}

function isStatus(value: unknown): value is Status {
  const lists = ['routes', 'incidents', 'decisions', 'destinations', 'warnings'];
  return isRecord(value) && typeof value.time === 'string' && lists.every((name) => Array.isArray(value[name]));
}
