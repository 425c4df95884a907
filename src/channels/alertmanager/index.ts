import { detached } from '../../common/detached.ts';
import { questionTopic } from '../../common/question-topic.ts';
import { messageOf } from '../../common/text.ts';
import { within } from '../../common/within.ts';
import type { IncidentState } from '../../model/incident.ts';
import type { Log } from '../../model/log.ts';
import type { AlertSettings, ChannelSettings, CountAlert } from '../../model/settings.ts';
import type { Signal } from '../../model/signal.ts';
import { AlertmanagerApi } from './api.ts';
import { Ledger } from './ledger.ts';
import { Member, type MemberParts } from './member.ts';

/** An incident that no request has shown for an hour loses its severity, and only looking finds that. */
const LOOK_EVERY_MS = 10_000;

type Settings = Pick<ChannelSettings, 'alertmanagerUrls'> &
  Pick<AlertSettings, 'alertOn' | 'jaegerUrl'> & { readonly log: Log };

/** Mirrors open incidents and undelivered questions into Alertmanager. The chat's throttles play no part in it. */
export class AlertmanagerFeed {
  readonly names: readonly string[];
  readonly #settings: Settings;
  readonly #open: () => readonly IncidentState[];
  readonly #ledger = new Ledger();
  readonly #members: readonly Member[];
  readonly #timer: NodeJS.Timeout;
  #lookQueued = false;

  constructor(
    settings: Settings,
    open: () => readonly IncidentState[],
    count: CountAlert,
    posted?: MemberParts['posted'],
  ) {
    this.#settings = settings;
    this.#open = open;
    const alerts = () => {
      this.#look();
      return this.#ledger.alerts(Date.now());
    };
    const apis = settings.alertmanagerUrls.map((url) => new AlertmanagerApi(url));
    this.names = apis.map(({ name }) => name);
    this.#members = apis.map((api) => new Member(api, { alerts, log: settings.log, count, posted }));
    this.#timer = detached(() => setInterval(() => this.#look(), LOOK_EVERY_MS).unref());
  }

  signal({ finding, sampled }: Signal): void {
    const { alertOn, jaegerUrl } = this.#settings;
    if (finding.kind !== 'clarify' || !alertOn.has('clarify') || questionTopic(finding) !== 'undelivered') return;
    const [traceId, spanId] = [finding.traceId, finding.spanId].map(encodeURIComponent);
    const traceUrl = jaegerUrl && sampled ? `${jaegerUrl}/trace/${traceId}?uiFind=${spanId}` : undefined;
    if (this.#ledger.addQuestion(finding, traceUrl, Date.now())) this.#changed();
  }

  /** Posts what has changed, within `leftMs`. */
  flush(leftMs: number): Promise<void> {
    return this.#drain(leftMs, false);
  }

  /** Ends no alert: a restart cures nothing, and the next process or another replica goes on sending them. */
  async shutdown(leftMs: number): Promise<void> {
    clearInterval(this.#timer);
    await this.#drain(leftMs, true);
    for (const member of this.#members) member.stop();
  }

  #drain(leftMs: number, last: boolean): Promise<void> {
    this.#look();
    return within(leftMs, Promise.all(this.#members.map((member) => member.flush(last))));
  }

  /** Call when an incident has changed. The work is done once for a whole batch of changes. */
  lookSoon(): void {
    if (this.#lookQueued) return;
    this.#lookQueued = true;
    void detached(() => Promise.resolve().then(() => this.#look()));
  }

  #look(): void {
    this.#lookQueued = false;
    try {
      if (this.#ledger.follow(this.#open(), Date.now())) this.#changed();
    } catch (error) {
      this.#settings.log.warnOnce('Alertmanager', `Could not update Alertmanager, which is a bug: ${messageOf(error)}`);
    }
  }

  #changed(): void {
    for (const member of this.#members) member.changed();
  }
}
