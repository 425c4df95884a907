import { detached } from '../common/detached.ts';
import { withoutUndefined } from '../common/plain-data.ts';
import { sessionLabel } from '../common/session-key.ts';
import { printable } from '../common/text.ts';
import { within } from '../common/within.ts';
import { loadPrices } from '../incidents/prices.ts';
import { storedName, storedRoute } from '../incidents/subject.ts';
import { DAY, KEPT_MS, SECOND } from '../incidents/timings.ts';
import type { SendResult } from '../model/channel.ts';
import type { Finding } from '../model/finding.ts';
import type { Signal } from '../model/signal.ts';
import type { State, Table } from '../model/state.ts';
import type { Status } from '../model/status.ts';
import type { Delivery, JournalRecord } from '../model/stored.ts';
import type { Alerter } from '../notify/alerter.ts';
import type { Audience } from '../notify/audience.ts';
import { emptyJournal, MAX_DECISIONS, MAX_WARNINGS, statusOf } from './status.ts';

/** A status waits this long for Redis, and then shows what this replica knows. */
const REFRESH_MS = 2000;

interface JournalParts {
  readonly state: State;
  readonly audience: Audience;
  readonly alerter: Pick<Alerter, 'board' | 'senders'>;
  /** Their names. */
  readonly alertmanagers: readonly string[];
  readonly jaegerUrl: string | undefined;
}

/** Stores the decisions, warnings and destinations, so that another process or replica can show them. */
export class Journal {
  readonly #parts: JournalParts;
  readonly #table: Table<JournalRecord>;
  /** What has yet to be stored. A mass outage makes thousands of decisions a second, so they are stored together. */
  #news = emptyJournal();
  #timer: NodeJS.Timeout | undefined;

  constructor(parts: JournalParts) {
    const { state, audience, alertmanagers, jaegerUrl } = parts;
    const spec = { name: 'journal', limit: 16, idleMs: KEPT_MS, watched: true };
    this.#parts = parts;
    this.#table = state.table({ ...spec, create: emptyJournal, merge: add });
    // A restart is how a setting gets mended, so old warnings go. Recent ones in Redis may be from a replica that runs on.
    const warningsFrom = Date.now() - (state.shared ? DAY : 0);
    this.#update((journal) => {
      journal.warnings = journal.warnings.filter(({ at }) => at >= warningsFrom);
      journal.jaegerUrl = jaegerUrl && withoutLogin(jaegerUrl);
      journal.destinations = [
        ...audience.channels.map(({ channel, key }) => ({ name: printable(channel.name), channel: key })),
        ...[...new Set(alertmanagers)].map((name) => journal.destinations.find((one) => one.name === name) ?? { name }),
      ];
    });
    this.#table.watch(audience.key, () => {});
  }

  decided({ type, finding }: Signal, told: boolean, why: string): void {
    if (type === 'still') return;
    const { decisions } = this.#soon();
    if (decisions.push({ at: Date.now(), finding, told, why }) > MAX_DECISIONS) decisions.shift();
  }

  warned(text: string): void {
    const { warnings } = this.#soon();
    if (warnings.push({ at: Date.now(), text }) > MAX_WARNINGS) warnings.shift();
  }

  /** Notes how a post to an Alertmanager went. */
  posted(name: string, result: SendResult): void {
    const delivery: Delivery =
      result.status === 'sent' ? { deliveredAt: Date.now(), problem: undefined } : { problem: result.reason };
    note(this.#soon(), { name, ...delivery });
  }

  /** Returns whether there was anything to store. */
  save(): boolean {
    if (!this.#timer) return false;
    const news = this.#shownNews();
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#news = emptyJournal();
    this.#update((journal) => add(journal, news));
    return true;
  }

  /** From the records as this process last saw them. */
  status(): Status {
    const { audience, alerter } = this.#parts;
    const { board, senders } = alerter;
    const journal = structuredClone(this.#table.peek(audience.key)) ?? emptyJournal();
    add(journal, this.#shownNews());
    const told = (channel: string) => senders[audience.channels.findIndex(({ key }) => key === channel)]?.told;
    return statusOf([{ routes: board.routes(), incidents: board.incidents(), journal, told }], Date.now());
  }

  /** Reads again what other replicas may have changed, and loads the price list if an incident needs it. */
  async refresh(): Promise<void> {
    const { state, alerter } = this.#parts;
    if (state.shared) {
      this.#update(() => {});
      for (const sender of alerter.senders) sender.add(() => {});
    }
    // The second wait is for a folder that is still being read.
    await within(REFRESH_MS, Promise.all([alerter.board.refresh(), state.settled()]));
    if (alerter.board.incidents().some(({ impact }) => impact.standIns.length > 0)) await loadPrices();
  }

  #soon(): JournalRecord {
    this.#timer ??= detached(() => setTimeout(() => this.save(), SECOND).unref());
    return this.#news;
  }

  #shownNews(): JournalRecord {
    return { ...this.#news, decisions: this.#news.decisions.map((one) => ({ ...one, finding: shown(one.finding) })) };
  }

  #update(change: (journal: JournalRecord) => void): void {
    this.#table.update(this.#parts.audience.key, change, () => {});
  }
}

/** Adding the same news twice changes nothing, so this also merges two copies of the record. */
function add(journal: JournalRecord, news: JournalRecord): void {
  journal.decisions = latest([...journal.decisions, ...news.decisions], MAX_DECISIONS, (one) => JSON.stringify(one));
  journal.warnings = latest([...journal.warnings, ...news.warnings], MAX_WARNINGS, ({ text }) => text);
  journal.jaegerUrl = news.jaegerUrl ?? journal.jaegerUrl;
  for (const destination of news.destinations) note(journal, destination);
}

function note({ destinations }: JournalRecord, destination: JournalRecord['destinations'][number]): void {
  const known = destinations.find(({ name, channel }) =>
    channel === undefined ? name === destination.name : channel === destination.channel,
  );
  if (known) Object.assign(known, destination);
  else destinations.push({ ...destination });
}

function latest<T extends { at: number }>(entries: T[], most: number, keyOf: (entry: T) => string): T[] {
  const byTime = (a: T, b: T): number => a.at - b.at;
  return [...new Map(entries.sort(byTime).map((entry) => [keyOf(entry), entry])).values()].sort(byTime).slice(-most);
}

function shown(finding: Finding): Finding {
  const { service, environment, session, traceId, spanId } = finding;
  return withoutUndefined({
    ...finding,
    service: storedName(service),
    environment: environment && storedName(environment),
    session: session && sessionLabel(session),
    traceId: printable(traceId, 32),
    spanId: printable(spanId, 16),
    ...(finding.kind !== 'clarify' && { from: storedRoute(finding.from), to: storedRoute(finding.to) }),
  });
}

/** A link must not give away the password of the proxy in front of Jaeger. */
export function withoutLogin(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname.replace(/\/$/, '');
}
