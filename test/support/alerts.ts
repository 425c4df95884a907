import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { onTestFinished, vi } from 'vitest';
import { createChannels } from '../../src/channels/index.ts';
import { resolveConfig } from '../../src/config/resolve.ts';
import { Requests } from '../../src/lanes/requests.ts';
import { Alerter } from '../../src/notify/alerter.ts';
import { audienceOf } from '../../src/notify/audience.ts';
import { memoryState } from '../../src/store/memory.ts';
import { CLAUDE, GPT } from './agent.mjs';
import { sendsInFlight } from './sends.ts';

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;

export { CLAUDE, GPT };
export const keyOf = ({ provider, model }) => `${provider}/${model}`;

let spans = 0;
const ids = () => ({ traceId: (++spans).toString(16).padStart(32, '0'), spanId: spans.toString(16).padStart(16, '0') });
const keyed = (route) => route && { key: keyOf(route), route };

/** A call that has just ended. It failed if it has a `reason`. */
export function outcomeOf(route, { service = 'bot', environment, session = 's1', standsInFor, ms = 0, ...rest } = {}) {
  return {
    service,
    environment,
    ...ids(),
    startMs: Date.now() - ms,
    endMs: Date.now(),
    sampled: true,
    outcome: rest.reason ? 'failed' : 'answered',
    on: keyed(route),
    standsInFor: keyed(standsInFor),
    isSideCall: false,
    isMove: false,
    turnId: 'turn',
    isRootless: false,
    session,
    sessionKey: `${service} ${environment} ${session}`,
    ...rest,
  };
}

export function signalOf(
  kind,
  {
    type = 'found',
    session = 's1',
    service = 'bot',
    lane = 'main',
    from = GPT,
    to = CLAUDE,
    reason = 'rate_limit',
    environment = undefined,
    ...rest
  } = {},
) {
  const [left, reached] = kind === 'recovery' ? [to, from] : [from, to];
  const failed = kind === 'failover' || kind === 'exhausted';
  return {
    type,
    sessionKey: `${service} ${environment} ${session}`,
    sampled: true,
    finding: {
      kind,
      service,
      environment,
      session,
      ...ids(),
      time: new Date().toISOString(),
      from: left,
      to: reached,
      reason: failed ? reason : undefined,
    },
    lane,
    primary: keyed(from),
    answers: [],
    fromKey: keyOf(left),
    toKey: keyOf(reached),
    ...rest,
  };
}

export function clarifySignal(verdict, session = 's1') {
  const { sessionKey, finding } = signalOf('failover', { session });
  const { service, traceId, spanId } = finding;
  return {
    type: 'clarify',
    sessionKey,
    sampled: true,
    finding: { kind: 'clarify', service, session, traceId, spanId, ...verdict },
  };
}

/** An alerter as the engine wires it. With no destination in `options`, its alerts go to `sent`. */
export function startAlerter(options = {}, state = memoryState) {
  const sent = [];
  const lines = [];
  const counts = { sent: 0, throttled: 0, grouped: 0, failed: 0, dropped: 0, retried: 0 };
  const recorder = { name: 'recorder', send: (alert, { text }) => void sent.push({ ...alert, text, at: Date.now() }) };
  const logger = { warn: (line) => lines.push(line), debug: (line) => lines.push(line) };
  const channels = options.telegram || options.webhookUrl ? [] : [recorder];
  const config = resolveConfig({ channels, logger, ...options }, {});
  const alerter = new Alerter({
    settings: config,
    audience: audienceOf(createChannels(config, config.log), config.alertmanagerUrls),
    changed() {},
    decided: (_, told, why) => config.log.debug?.(`${told ? 'alerts' : 'no alert'}, as ${why}`),
    state,
    log: config.log,
    count: (result, count = 1) => {
      counts[result] += count;
    },
  });
  onTestFinished(() => {
    const done = alerter.shutdown(1);
    if (vi.isFakeTimers()) vi.advanceTimersByTime(1);
    return done;
  });
  const requests = new Requests((request) => alerter.request(request), Date.now, state.shared);

  /** A turn of these calls, each `[route, details]`. */
  function turn(...calls) {
    const { traceId } = ids();
    const outcomes = calls.map(([route, details]) => outcomeOf(route, { traceId, ...details }));
    for (const outcome of outcomes) requests.outcome(outcome);
    if (outcomes.at(-1).reason) requests.turnEnded({ call: outcomes.at(-1), wasAnswered: false });
  }
  const call = (route, details) => turn([route, details]);

  /** Signals a finding, after the calls that detection would have seen. */
  function signal(kind, details = {}) {
    const { type = 'found', from = GPT, to = CLAUDE, reason = 'rate_limit', service, environment, session } = details;
    const place = { service, environment, session };
    const hasFailed = kind === 'exhausted' || (kind === 'failover' && type === 'found');
    const standIn = { ...place, standsInFor: from, isMove: kind === 'switch', usage: details.usage };
    if (kind === 'recovery') call(from, place);
    else
      turn(...(hasFailed ? [[from, { ...place, reason }]] : []), [
        to,
        { ...standIn, reason: kind === 'exhausted' ? reason : undefined },
      ]);
    alerter.signal(signalOf(kind, details));
  }
  return { alerter, sent, lines, counts, call, signal };
}

/** Leaves `setImmediate` real, which sockets need. */
export function useFakeTime() {
  // Requests are counted in slots of five seconds, and a test must meet them in the same way each time.
  vi.useFakeTimers({
    now: Date.now() - (Date.now() % 5000),
    toFake: ['Date', 'performance', 'setTimeout', 'clearTimeout', 'setInterval', 'clearInterval'],
  });
  onTestFinished(() => void vi.useRealTimers());
}

/** Lets fake time pass. It stands still while a real request is in flight, so that none times out. */
export async function pass(ms) {
  let over = false;
  setTimeout(() => {
    over = true;
  }, ms);
  await quiet();
  while (!over) {
    vi.advanceTimersToNextTimer();
    await quiet();
  }
}

async function quiet() {
  for (let calm = 0; calm < 2; calm = sendsInFlight() > 0 ? 0 : calm + 1) await new Promise(setImmediate);
}

/** Runs a script with Node. `ended` resolves when it exits by itself. */
export function startNode(args, env = {}) {
  const child = spawn(process.execPath, args, { env: { ...process.env, ...env } });
  onTestFinished(() => void child.kill('SIGKILL'));
  const ended = Promise.all([once(child, 'exit'), text(child.stdout), text(child.stderr)]);
  return { child, ended: ended.then(([[code], stdout, stderr]) => ({ code, stdout, stderr })) };
}

export const startScript = (steps, env) => startNode(['test/support/agent-script.mjs', ...steps], env);
