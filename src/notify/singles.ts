import { randomUUID } from 'node:crypto';
import { digest } from '../common/digest.ts';
import { questionTopic } from '../common/question-topic.ts';
import { marksOf } from '../incidents/incident.ts';
import { rewind } from '../incidents/rewind.ts';
import { storedName, traceRef } from '../incidents/subject.ts';
import { DAY } from '../incidents/timings.ts';
import type { AlertSettings, CountAlert } from '../model/settings.ts';
import type { ClarifySignal, FallbackSignal, Signal } from '../model/signal.ts';
import type { State, Table } from '../model/state.ts';
import type { ChannelLog, IncidentRecord, Subject, Throttle } from '../model/stored.ts';
import { groupKeyOf } from './groups.ts';
import { addFinding, addQuestion, type Placement } from './log.ts';
import type { Sender } from './sender.ts';
import { type Admission, admit, admitQuestion, THROTTLED } from './throttle.ts';
import { findingAlert, questionAlert } from './wording/findings.ts';

const GROUPED = 'a message about all the sessions in trouble speaks for it';

export interface SinglesParts {
  readonly settings: AlertSettings;
  readonly state: State;
  readonly count: CountAlert;
  /** Whether a signal got a message of its own, and why. */
  decided(signal: Signal, told: boolean, why: string): void;
}

/** Decides whether a session's finding or question gets a message of its own, and queues that for each channel. */
export class Singles {
  readonly #parts: SinglesParts;
  readonly #senders: readonly Sender[];
  readonly #throttles: Table<Throttle>;

  constructor(parts: SinglesParts, senders: readonly Sender[]) {
    const { maxSessions, throttleMs } = parts.settings;
    this.#parts = parts;
    this.#senders = senders;
    this.#throttles = parts.state.table<Throttle>({
      name: 'allowance',
      limit: maxSessions,
      idleMs: Math.max(DAY, 2 * throttleMs),
      create: () => ({ updatedAt: 0, alerted: {}, episodes: [] }),
    });
  }

  /** `incident` is the one that the finding belongs to, on the route of `subject`. */
  finding(signal: FallbackSignal, incident: IncidentRecord | undefined, subject: Subject): void {
    const { throttleMs, jaegerUrl } = this.#parts.settings;
    const { type, finding, sessionKey } = signal;
    const { kind, reason } = finding;
    const isCalm = !incident && kind !== 'recovery';
    const why =
      this.#unwanted(signal) ??
      (isCalm ? 'the route that it left is not in trouble' : incident && !incident.away && GROUPED);
    if (why) {
      this.#spare(signal, why);
      return;
    }
    const now = Date.now();
    const known = structuredClone(incident);
    const queue = (admission: Admission & { alerts: true }): void => {
      const { at, lastedMs, incidentId } = admission;
      const marks = known ? marksOf(known).filter((mark) => kind === 'exhausted' || mark === reason) : [];
      const about = {
        lane: digest(sessionKey, signal.lane),
        group: groupKeyOf(subject),
        incidentId: known?.id ?? incidentId,
        marks,
      };
      const message = { id: randomUUID(), at, alert: findingAlert(signal, lastedMs, known, jaegerUrl), about };
      this.#place(signal, (log) => addFinding(log, message, digest(sessionKey), known, now), at > now);
    };
    const attempt = { kind, isNew: type === 'found', lane: digest(signal.lane), incidentId: known?.id, now };
    this.#throttle(signal, (throttle) => admit(throttle, attempt, throttleMs), queue);
  }

  question(signal: ClarifySignal): void {
    const { throttleMs, jaegerUrl } = this.#parts.settings;
    const { finding, sampled } = signal;
    const topic = questionTopic(finding);
    const why = this.#unwanted(signal);
    if (!topic || why) {
      this.#spare(signal, (topic && why) ?? 'it was neither undelivered nor rescued');
      return;
    }
    const [service, environment] = [
      storedName(finding.service),
      finding.environment && storedName(finding.environment),
    ];
    const queue = ({ at }: { at: number }): void => {
      const about = { topic, service, environment, trace: traceRef(finding, sampled) };
      const message = { id: randomUUID(), at, alert: questionAlert(signal, topic, jaegerUrl) };
      this.#place(signal, (log) => addQuestion(log, message, about, finding), false);
    };
    const now = Date.now();
    this.#throttle(signal, (throttle) => admitQuestion(throttle, topic, now, throttleMs), queue);
  }

  #unwanted({ finding }: Signal): string | undefined {
    if (this.#senders.length === 0) return 'no chat or webhook is set up';
    return this.#parts.settings.alertOn.has(finding.kind) ? undefined : 'FALLBACK_ALERT_ON leaves this kind out';
  }

  #throttle(
    signal: Signal,
    rule: (throttle: Throttle) => Admission,
    queue: (admission: Admission & { alerts: true }) => void,
  ): void {
    const now = Date.now();
    const dated = (throttle: Throttle): Admission => {
      rewind(throttle, now);
      return rule(throttle);
    };
    this.#throttles.update(signal.sessionKey, dated, (admission) =>
      admission.alerts ? queue(admission) : this.#spare(signal, admission.why),
    );
  }

  /** Each channel has its own log. They nearly always agree, so the first one's answer is the one that is reported. */
  #place(signal: Signal, rule: (log: ChannelLog) => Placement, isHeld: boolean): void {
    const report = (placement: Placement): void => {
      if (placement === 'grouped') this.#spare(signal, GROUPED);
      else if (placement === 'untold') this.#spare(signal, 'the chat does not take it to be on a fallback');
      else if (isHeld) this.#spare(signal, THROTTLED);
      else this.#parts.decided(signal, true, 'it is one of the first three sessions in trouble');
    };
    for (const [index, sender] of this.#senders.entries()) sender.add(rule, index === 0 ? report : undefined);
  }

  #spare(signal: Signal, why: string): void {
    if (signal.type !== 'still' && why === THROTTLED) this.#parts.count('throttled');
    if (signal.type !== 'still' && why === GROUPED) this.#parts.count('grouped');
    this.#parts.decided(signal, false, why);
  }
}
