// Made-up traffic with a known truth, for whatever takes calls and findings.
import { resolveConfig } from '../../src/config/resolve.ts';
import { incidentOf } from '../../src/incidents/snapshot.ts';
import { openThrottles } from '../../src/incidents/throttle.ts';
import { Tracker } from '../../src/incidents/tracker.ts';
import { incidentAlert, rollUpAlert } from '../../src/notify/wording/incidents.ts';
import { createMemoryState } from '../../src/store/memory.ts';
import { CLAUDE, GPT, MINUTE, outcomeOf, signalOf } from './alerts.ts';

export const START = Date.UTC(2026, 0, 5);

/** Numbers from 0 to 1 that depend only on the seed. */
export function randomFrom(seed: number) {
  let state = (seed * 2_654_435_761) % 2_147_483_647 || 1;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

/** The rules alone, on a clock of their own. With no timers or promises, a simulated day takes milliseconds. */
export function startTracker(options = {}) {
  let [nowMs, wakeAt] = [START, Number.POSITIVE_INFINITY];
  const lines = [];
  const config = resolveConfig({ logger: { warn: (line) => lines.push(line) }, ...options }, {});
  const state = createMemoryState(() => nowMs);
  /** What the chat hears. `what` is a session's kind, or the occasion on which an incident speaks. */
  const heard = [];
  const changes = [];
  const minute = () => (nowMs - START) / MINUTE;
  const tracker = new Tracker({
    settings: config,
    state,
    log: config.log,
    throttles: openThrottles(state, config, config.log),
    audience: { key: '', keyInFormat1: '' },
    clock: {
      now: () => nowMs,
      wakeAt(at) {
        wakeAt = Math.min(wakeAt, at);
      },
    },
    events: {
      changed: (snapshot) => changes.push(incidentOf(snapshot)),
      fate({ finding: { kind } }, { type, snapshot }) {
        if (type !== 'single') return;
        heard.push({ minute: minute(), what: kind, silent: kind === 'recovery', incident: incidentOf(snapshot) });
      },
      news({ type, snapshot, occasion }) {
        if (!occasion) return;
        const alert = (type === 'incident' ? incidentAlert : rollUpAlert)(snapshot, occasion, nowMs);
        heard.push({ minute: minute(), what: type === 'incident' ? occasion : `all ${occasion}`, ...alert });
      },
    },
  });

  function until(toMinute: number) {
    const toMs = START + Math.round(toMinute * MINUTE);
    while (wakeAt <= toMs) {
      [nowMs, wakeAt] = [Math.max(nowMs, wakeAt), Number.POSITIVE_INFINITY];
      tracker.tick();
    }
    nowMs = toMs;
  }

  let sessions = 0;
  /**
   * One turn, as detection tells it: `well`, `failover`, `still` on the fallback, `recovery`, `exhausted`, or `fails` with
   * nothing asked in the route's place. `lateMs` is how long ago it happened, by its sender's clock.
   */
  function turn(how: string, { session = `s${++sessions}`, reason = 'rate_limit', lateMs = 0, ...rest } = {}) {
    const { service, environment, from = GPT, to = CLAUDE, ...standIn } = rest;
    const endMs = nowMs - lateMs;
    const call = (route, more = {}) =>
      tracker.outcome(outcomeOf(route, { session, service, environment, startMs: endMs - 2000, endMs, ...more }));
    if (how === 'well' || how === 'recovery') call(from);
    else if (how !== 'still') call(from, { reason });
    if (how === 'failover' || how === 'still') call(to, { standsInFor: from, startMs: endMs - 4000, ...standIn });
    if (how === 'exhausted') call(to, { standsInFor: from, reason });
    if (how === 'well' || how === 'fails') return;
    const [kind, type] = how === 'still' ? ['failover', 'still'] : [how, 'found'];
    const signal = signalOf(kind, { type, session, service, environment, from, to, reason });
    tracker.signal({ ...signal, finding: { ...signal.finding, time: new Date(endMs).toISOString() } });
  }

  /** Evenly spaced turns from now on. `how` may be a function of the turn's number. */
  function run(minutes: number, how, { perMinute = 10, ...details } = {}) {
    const from = minute();
    for (let n = 0; n < minutes * perMinute; n++) {
      turn(typeof how === 'function' ? how(n) : how, details);
      until(from + (n + 1) / perMinute);
    }
  }

  const wait = (minutes: number) => until(minute() + minutes);
  const told = () => heard.map(({ what }) => what);
  return { tracker, heard, told, changes, lines, minute, until, wait, turn, run };
}
