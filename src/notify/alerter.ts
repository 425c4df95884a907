import { questionTopic } from '../common/question-topic.ts';
import { messageOf } from '../common/text.ts';
import { within } from '../common/within.ts';
import { admitQuestion, LEFT_OUT, markCounted, openThrottles, type Throttles } from '../incidents/throttle.ts';
import { type Fate, Tracker } from '../incidents/tracker.ts';
import type { Channel } from '../model/channel.ts';
import type { IncidentBoard } from '../model/incident.ts';
import type { Log } from '../model/log.ts';
import type { AlertSettings, ChannelSettings, CountAlert } from '../model/settings.ts';
import type { CallOutcome, ClarifySignal, FallbackSignal, Signal } from '../model/signal.ts';
import type { State, Table } from '../model/state.ts';
import { Alarm } from './alarm.ts';
import { audienceOf } from './audience.ts';
import { Board } from './board.ts';
import { type Groups, groupsSpec, nextSummaryAt, place, takeSummaries } from './groups.ts';
import { kindOfMessage, type Message } from './message.ts';
import { outboxSpec } from './outbox.ts';
import { fallbackReport, noticeReport, questionReport, type Report } from './report.ts';
import { Sender } from './sender.ts';

interface AlerterParts {
  readonly settings: AlertSettings & Pick<ChannelSettings, 'alertmanagerUrls'>;
  readonly channels: readonly Channel[];
  readonly state: State;
  readonly log: Log;
  readonly count: CountAlert;
}

/** Runs the incidents on the real clock, and takes what they and the questions have to say to each channel's outbox. */
export class Alerter {
  readonly incidents: IncidentBoard;
  readonly #parts: AlerterParts;
  readonly #audience: string;
  readonly #tracker: Tracker;
  readonly #throttles: Throttles;
  readonly #groups: Table<Groups>;
  readonly #senders: readonly Sender[];
  readonly #alarm: Alarm;
  #shutdown: Promise<void> | undefined;

  constructor(parts: AlerterParts) {
    const { settings, channels, state, log } = parts;
    const audience = audienceOf(channels, settings.alertmanagerUrls);
    const board = new Board(() => this.#tracker.incidents.all(), settings.jaegerUrl, log);
    this.incidents = board;
    this.#parts = parts;
    this.#audience = audience.key;
    this.#alarm = new Alarm(log, () => this.#tick());
    this.#throttles = openThrottles(state, settings, log);
    this.#groups = state.table(groupsSpec(audience.keyInFormat1));

    const outboxes = state.table(outboxSpec(new Map(audience.outboxes.map((each) => [each.key, each.keyInFormat1]))));
    const senderParts = {
      ...parts,
      outboxes,
      latest: (subjectId: string) => this.#tracker.incidents.latest(subjectId),
    };
    this.#senders = audience.outboxes.map(({ channel, key }) => new Sender(channel, key, senderParts));
    this.#tracker = new Tracker({
      ...parts,
      audience,
      throttles: this.#throttles,
      clock: { now: () => Date.now(), wakeAt: (at) => this.#alarm.setFor(at) },
      events: {
        fate: (signal, fate) => this.#onFate(signal, fate),
        news: (news) => this.#send(news),
        notice: (notice) => this.#group(noticeReport(notice, Date.now())),
        changed: (snapshot) => board.changed(snapshot),
      },
    });
    this.#groups.watch(audience.key, () => this.#alarm.setFor(this.#nextSummaryAt));
  }

  /** The alerts that are waiting in the outboxes, or being sent. None after a shutdown, which has said what it left. */
  get unsent(): number {
    return this.#senders.reduce((sum, { unsent }) => sum + unsent, 0);
  }

  outcome(call: CallOutcome): void {
    if (!this.#shutdown) this.#tracker.outcome(call);
  }

  signal(signal: Signal): void {
    if (this.#shutdown) this.#explain(signal, 'no alert after shutdown');
    else if (signal.type === 'clarify') this.#question(signal);
    else this.#tracker.signal(signal);
  }

  forgotten(sessionKey: string): void {
    this.#throttles.forget?.(sessionKey);
  }

  /** Sends the alerts and summaries that are due. */
  flush(timeoutMs: number): Promise<void> {
    return this.#shutdown ?? this.#drain(timeoutMs, false);
  }

  /** Also sends the counts that have not been told yet, and then stops. */
  shutdown(timeoutMs: number): Promise<void> {
    this.#shutdown ??= this.#drain(timeoutMs, true).then(() => {
      this.#alarm.stop();
      for (const sender of this.#senders) sender.stop();
    });
    return this.#shutdown;
  }

  #onFate(signal: FallbackSignal, fate: Fate): void {
    if (this.#senders.length === 0) this.#explain(signal, 'no alert, as no channel is set up');
    else if (fate.type === 'single') {
      const report = { ...fallbackReport(signal, Date.now()), lastedMs: fate.lastedMs };
      if (!fate.snapshot) this.#group(report, signal);
      else {
        this.#send({ type: 'report', report, snapshot: fate.snapshot });
        this.#explain(signal, 'alerts');
      }
    } else {
      if (fate.type !== 'unsaid') this.#parts.count(fate.type === 'counted' ? 'grouped' : fate.type);
      this.#explain(signal, `no alert, as ${fate.why}`);
    }
  }

  #question(signal: ClarifySignal): void {
    const { settings, count } = this.#parts;
    const topic = questionTopic(signal.finding);
    if (!topic) this.#explain(signal, 'no alert, as it was neither undelivered nor rescued');
    else if (this.#senders.length === 0) this.#explain(signal, 'no alert, as no channel is set up');
    else if (!settings.alertOn.has('clarify')) this.#explain(signal, `no alert, as ${LEFT_OUT}`);
    else {
      const report = questionReport(signal, topic, Date.now());
      this.#throttles.update(
        signal.sessionKey,
        (throttle) =>
          admitQuestion(throttle, topic, report.at, settings.throttleMs).alerts
            ? { ...report, countedAt: markCounted(throttle, report.groupId, report.at) }
            : undefined,
        (admitted) => {
          if (admitted) return this.#group(admitted, signal);
          count('throttled');
          this.#explain(signal, 'no alert, as the session is throttled');
        },
      );
    }
  }

  /** For a report that belongs to no incident. */
  #group(report: Report, signal?: Signal): void {
    if (!this.#wants({ type: 'report', report })) return;
    this.#updateGroups(report.at, false, report, (placed) => {
      if (placed === 'own') this.#send({ type: 'report', report });
      else this.#parts.count('grouped');
      if (signal) this.#explain(signal, placed === 'own' ? 'alerts' : 'counted into a summary');
    });
  }

  /** Summaries that are due go first, so that a report never joins one that should already have left. */
  #updateGroups(now: number, all: boolean, report?: Report, done?: (placed?: 'own' | 'grouped') => void): void {
    this.#groups.update(
      this.#audience,
      (groups) => ({
        summaries: takeSummaries(groups, now, all),
        placed: report && place(groups, report),
        nextAt: nextSummaryAt(groups),
      }),
      ({ summaries, placed, nextAt }) => {
        for (const summary of summaries) this.#send({ type: 'summary', summary, at: now });
        this.#alarm.setFor(nextAt);
        done?.(placed);
      },
    );
  }

  get #nextSummaryAt(): number {
    return nextSummaryAt(this.#groups.peek(this.#audience) ?? { open: {} });
  }

  #wants(message: Message): boolean {
    const kind = kindOfMessage(message);
    return this.#senders.length > 0 && (!kind || this.#parts.settings.alertOn.has(kind));
  }

  #send(message: Message): void {
    if (this.#wants(message)) for (const sender of this.#senders) sender.push(message);
  }

  #tick(): void {
    this.#tracker.tick();
    this.#sendSummaries(false);
  }

  #sendSummaries(all: boolean): void {
    const [now, dueAt] = [Date.now(), this.#nextSummaryAt];
    if (now >= dueAt || (all && Number.isFinite(dueAt))) this.#updateGroups(now, all);
    else this.#alarm.setFor(dueAt);
  }

  async #drain(timeoutMs: number, last: boolean): Promise<void> {
    const { state, log } = this.#parts;
    const deadline = Date.now() + timeoutMs;
    const drain = async (): Promise<void> => {
      await state.settled();
      this.#tracker.sync(last);
      this.#sendSummaries(last);
      await state.settled();
      await Promise.all(this.#senders.map((sender) => sender.drain(deadline, last)));
    };
    await within(timeoutMs, drain()).catch((error) => log.warn(`A flush failed: ${messageOf(error)}`));
  }

  #explain({ type, finding }: Signal, outcome: string): void {
    this.#parts.log.debug?.(
      `${type === 'still' ? 'still after ' : ''}${finding.kind} in ${finding.service}, span ${finding.spanId}: ${outcome}`,
    );
  }
}
