import { messageOf } from '../common/text.ts';
import { within } from '../common/within.ts';
import type { Alert, Channel } from '../model/channel.ts';
import type { AlertSettings } from '../model/settings.ts';
import type { CallOutcome, Signal, Signals } from '../model/signal.ts';
import type { Table } from '../model/state.ts';
import { type Groups, groupsSpec, nextSummaryAt, place, takeSummaries } from './groups.ts';
import { digest, groupIdOf, type Report, reportOf, type SessionTopic, topicOf } from './report.ts';
import { Routine } from './routine.ts';
import { Sender, type SenderParts } from './sender.ts';
import { admit, type Throttle, throttleSpec } from './throttle.ts';
import { Alarm, SECOND } from './time.ts';
import { reportAlert, summaryAlert } from './wording.ts';

/** How often a replica looks for summaries and messages that another has left behind. */
const POLL_MS = 2 * SECOND;
const LEFT_OUT = 'no alert, as FALLBACK_ALERT_ON leaves this kind out';

export interface AlerterParts extends SenderParts {
  readonly settings: AlertSettings;
  readonly channels: readonly Channel[];
}

/** Takes signals through the routine check, the session's throttle and its group, to each channel's outbox. */
export class Alerter implements Signals {
  readonly #parts: AlerterParts;
  /** Names the set of channels. Apps that share a store but alert elsewhere must not send each other's summaries. */
  readonly #audience: string;
  readonly #routine: Routine | undefined;
  readonly #throttles: Table<Throttle>;
  readonly #groups: Table<Groups>;
  readonly #senders: readonly Sender[];
  readonly #alarm: Alarm;
  #shutdown: Promise<void> | undefined;

  constructor(parts: AlerterParts) {
    const { settings, channels, state } = parts;
    const names = channels.map(({ name }) => name);
    this.#parts = parts;
    this.#alarm = new Alarm(parts.log, () => this.#tick());
    this.#audience = digest(...names.toSorted());
    this.#throttles = state.table(throttleSpec(settings));
    this.#groups = state.table(groupsSpec);
    this.#senders = channels.map((channel, index) => {
      const namesakes = names.slice(0, index).filter((name) => name === channel.name).length;
      return new Sender(channel, `${channel.name}#${namesakes}`, parts);
    });
    if (channels.length === 0) return;
    this.#routine = new Routine(parts, this.#audience, (report) => this.#group(report));
    if (state.shared) this.#tick();
  }

  outcome({ outcome, service, on }: CallOutcome): void {
    if (on && outcome === 'answered') this.#routine?.answered(service, on.key);
  }

  forgotten(sessionKey: string): void {
    this.#throttles.forget?.(sessionKey);
  }

  signal(signal: Signal): void {
    const { kind } = signal.finding;
    const topic = topicOf(signal);
    if (!topic) this.#explain(signal, 'no alert, as it was neither undelivered nor rescued');
    else if (!this.#routine) this.#explain(signal, 'no alert, as no channel is set up');
    else if (this.#shutdown) this.#explain(signal, 'no alert after shutdown');
    // A recovery ends its episode even when it is not to be announced.
    else if (!this.#parts.settings.alertOn.has(kind) && kind !== 'recovery') this.#explain(signal, LEFT_OUT);
    else this.#throttle(signal, topic, this.#routine);
  }

  /** Sends the alerts and summaries that are due. */
  flush(timeoutMs: number): Promise<void> {
    return this.#shutdown ?? this.#drain(timeoutMs, false);
  }

  /** Also sends the summaries that are not yet due, and then stops. */
  shutdown(timeoutMs: number): Promise<void> {
    this.#shutdown ??= this.#drain(timeoutMs, true).then(() => {
      this.#alarm.stop();
      this.#routine?.stop();
      for (const sender of this.#senders) sender.stop();
    });
    return this.#shutdown;
  }

  #throttle(signal: Signal, topic: SessionTopic, routine: Routine): void {
    const { settings, count } = this.#parts;
    const switched = signal.type !== 'clarify' && topic === 'switch' ? signal : undefined;
    const standing = switched ? routine.standing(switched) : 'full';
    // A routine switch leaves the session's allowance free for a real failover.
    if (switched && standing === 'routine') {
      if (signal.type === 'found') count('throttled');
      this.#explain(signal, 'no alert, as this switch is routine');
      routine.note(switched, true);
      return;
    }

    const at = Date.now();
    const lane = signal.type === 'clarify' ? '' : digest(signal.lane);
    const groupId = groupIdOf(signal, topic);
    const request = { type: signal.type, topic, lane, groupId, at, owesRecovery: standing === 'full' };
    this.#throttles.update(
      signal.sessionKey,
      (throttle) => admit(throttle, request, settings.throttleMs),
      (verdict) => {
        if (!verdict.alert) {
          if (verdict.why === 'throttled') count('throttled');
          this.#explain(signal, `no alert (${verdict.why})`);
        } else if (settings.alertOn.has(signal.finding.kind)) {
          if (switched) routine.note(switched, false);
          const { lastedMs, countedAt } = verdict;
          this.#group({ ...reportOf(signal, topic, at), lastedMs, countedAt }, signal);
        } else this.#explain(signal, LEFT_OUT);
      },
    );
  }

  #group(report: Report, signal?: Signal): void {
    this.#updateGroups(report.at, false, report, (placed) => {
      if (placed === 'own') this.#send(reportAlert(report, this.#parts.settings.jaegerUrl));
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
        for (const summary of summaries) this.#send(summaryAlert(summary, now, this.#parts.settings.jaegerUrl));
        this.#alarm.setFor(nextAt);
        done?.(placed);
      },
    );
  }

  #send(alert: Alert): void {
    for (const sender of this.#senders) sender.push(alert);
  }

  #tick(): void {
    this.#updateGroups(Date.now(), false);
    if (!this.#parts.state.shared) return;
    for (const sender of this.#senders) void sender.wake();
    this.#alarm.setFor(Date.now() + POLL_MS);
  }

  async #drain(timeoutMs: number, last: boolean): Promise<void> {
    if (!this.#routine) return;
    const { state, log } = this.#parts;
    const deadline = Date.now() + timeoutMs;
    const drain = async (routine: Routine): Promise<void> => {
      routine.sync();
      await state.settled();
      this.#updateGroups(Date.now(), last);
      await state.settled();
      await Promise.all(this.#senders.map((sender) => sender.drain(deadline, last)));
    };
    await within(timeoutMs, drain(this.#routine)).catch((error) => log.warn(`A flush failed: ${messageOf(error)}`));
  }

  #explain({ type, finding }: Signal, outcome: string): void {
    this.#parts.log.debug?.(
      `${type === 'still' ? 'still after ' : ''}${finding.kind} in ${finding.service}, span ${finding.spanId}: ${outcome}`,
    );
  }
}
