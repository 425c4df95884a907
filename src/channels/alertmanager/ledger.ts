import { LRUCache } from 'lru-cache';
import type { ClarifyFinding } from '../../model/finding.ts';
import type { IncidentState } from '../../model/incident.ts';
import {
  incidentAlert,
  LIFETIME_MS,
  type PostableAlert,
  QUESTION_LIFETIME_MS,
  questionsAlert,
  type UndeliveredQuestions,
} from './alerts.ts';

/** The most ended alerts, and the most services with undelivered questions. Past it, the oldest is left to expire. */
const MAX_KEPT = 1000;

const identityOf = ({ labels }: PostableAlert): string => JSON.stringify(labels);

/** What Alertmanager should hold. It does no I/O, and the clock is passed in. */
export class Ledger {
  #firing = new Map<string, PostableAlert>();
  /** Alertmanager keeps no alert over a restart, so it asks clients to repeat an ended one for five minutes. */
  readonly #ended = new LRUCache<string, PostableAlert>({ max: MAX_KEPT });
  readonly #questions = new LRUCache<string, UndeliveredQuestions>({ max: MAX_KEPT });

  /**
   * Takes the incidents that are open now, and ends the alerts of all others. Severity is a label, so a change of level
   * ends one alert and starts another. Returns whether any started or ended.
   */
  follow(open: readonly IncidentState[], nowMs: number): boolean {
    const before = this.#firing;
    const alerts = open.map((state) => incidentAlert(state, nowMs));
    // Incidents on two servers of one provider have the same labels. Their alert lasts until both are over.
    this.#firing = new Map(alerts.map((alert) => [identityOf(alert), alert]));
    const started = [...this.#firing.keys()].filter((identity) => !before.has(identity));
    const ended = [...before].filter(([identity]) => !this.#firing.has(identity));
    for (const identity of started) this.#ended.delete(identity);
    for (const [identity, alert] of ended) {
      const endsAt = new Date(Math.max(nowMs, Date.parse(alert.startsAt))).toISOString();
      this.#ended.set(identity, { ...alert, endsAt });
    }
    return started.length + ended.length > 0;
  }

  /** Returns whether this starts an alert. A further question only prolongs it, which can wait for the next post. */
  addQuestion(latest: ClarifyFinding, traceUrl: string | undefined, nowMs: number): boolean {
    const key = JSON.stringify([latest.service, latest.environment]);
    const held = this.#questions.get(key);
    const leftMs = held ? held.lastAtMs + QUESTION_LIFETIME_MS - nowMs : 0;
    const { count = 0, firstAtMs = nowMs } = (leftMs > 0 && held) || {};
    this.#questions.set(key, { count: count + 1, firstAtMs, lastAtMs: nowMs, latest, traceUrl });
    // Close to its end, the alert could run out before the next post.
    return leftMs < LIFETIME_MS;
  }

  alerts(nowMs: number): PostableAlert[] {
    for (const [identity, { endsAt }] of [...this.#ended]) {
      if (nowMs - Date.parse(endsAt) > LIFETIME_MS) this.#ended.delete(identity);
    }
    for (const [key, { lastAtMs }] of [...this.#questions]) {
      if (nowMs - lastAtMs >= QUESTION_LIFETIME_MS) this.#questions.delete(key);
    }
    return [...this.#firing.values(), ...[...this.#questions.values()].map(questionsAlert), ...this.#ended.values()];
  }
}
