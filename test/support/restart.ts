// One story, told across a restart, for each stored format: an outage begins, the chat goes down, and the process is killed.
import { expect, onTestFinished, vi } from 'vitest';
import { FallbackAlertProcessor } from '../../src/sdk/processor.ts';
import { CLAUDE, FAILOVER, GPT, startAgent } from './agent.mjs';

export const LLAMA = { provider: 'groq', model: 'llama-3.3-70b' };
export const BEGAN_AT = Date.parse('2027-01-01T00:00:00Z');
const SESSIONS = ['s1', 's2', 's3', 's4', 's5'];

/** An agent whose alerts go to `sent`, unless `options` names other channels. */
export function startRecordedAgent(options, environment, service) {
  const [sent, found, warnings] = [[], [], []];
  const defaults = {
    channels: [{ name: 'recorder', send: (alert) => void sent.push(alert) }],
    onFinding: ({ kind, session }) => void found.push(`${session} ${kind}`),
    logger: { warn: (line) => warnings.push(line) },
  };
  const agent = startAgent(FallbackAlertProcessor, { ...defaults, ...options }, { environment, service });
  onTestFinished(() => agent.provider.shutdown());
  return { ...agent, sent, found, warnings };
}

/** Stops `Date` at a time, and leaves the timers real. */
export function setDate(ms) {
  vi.setSystemTime(ms);
  onTestFinished(() => void vi.useRealTimers());
}

/** Plays turns a tenth of a second apart, each to its end. */
export async function play({ turn, provider }, turns) {
  for (const [session, calls] of turns) {
    vi.setSystemTime(Date.now() + 100);
    turn(session, calls);
    await provider.forceFlush();
  }
}

/** Gives what `copyState` finds at the moment of the kill. */
export async function beforeTheKill(options, copyState) {
  setDate(BEGAN_AT);
  let chatIsDown = false;
  // The wait that it asks for is longer than a flush, which therefore does not sit it out.
  const send = () => (chatIsDown ? { status: 'retry', reason: 'It is down.', afterMs: 25_000 } : undefined);
  const agent = startRecordedAgent({ ...options, channels: [{ name: 'recorder', send }] }, 'production');
  await play(agent, [['steady', [GPT]], ...SESSIONS.slice(0, 2).map((session) => [session, FAILOVER])]);
  chatIsDown = true;
  await play(
    agent,
    SESSIONS.slice(2).map((session) => [session, FAILOVER]),
  );
  const state = await copyState();
  await agent.provider.shutdown();
  return state;
}

/**
 * Starts on the state of `beforeTheKill`, and checks that all of it was carried over. Release 0.2.0 had also
 * queued a message for the third session.
 */
export async function expectToCarryOn(options, isFromRelease = false) {
  setDate(BEGAN_AT + 30_000);
  const agent = startRecordedAgent(options, 'production');
  const { provider, sent, found, warnings } = agent;
  await provider.forceFlush();
  const waiting = sent.splice(0);
  const ofSession = { fields: expect.arrayContaining([{ label: 'Session', value: 's3' }]) };
  const ofAll = { kind: 'failover', silent: false, incident: { status: 'open', sessions: 5, failedCalls: 5 } };
  expect(waiting).toMatchObject(isFromRelease ? [ofSession, ofAll] : [ofAll]);

  await play(agent, [
    ['s1', [CLAUDE]],
    ['s2', FAILOVER],
  ]);
  expect([found, sent]).toEqual([[], []]);

  await play(
    agent,
    SESSIONS.map((session) => [session, [GPT]]),
  );
  expect(found.splice(0)).toEqual(SESSIONS.map((session) => `${session} recovery`));
  vi.setSystemTime(Date.now() + 3 * 60_000);
  await play(agent, [['s1', [GPT]]]);
  expect(sent.at(-1).incident).toMatchObject({ id: waiting[0].incident.id, status: 'resolved', sessions: 5 });

  await play(agent, [['steady', [LLAMA]]]);
  expect([found, warnings]).toEqual([['steady switch'], []]);
  await provider.shutdown();
}

/** A job that is a new process every 15 minutes, and has one turn. Gives what the chat heard. */
export async function runJob(options, turns) {
  setDate(BEGAN_AT);
  const heard = [];
  for (const [run, calls] of turns.entries()) {
    vi.setSystemTime(BEGAN_AT + run * 15 * 60_000);
    const { turn, provider, sent } = startRecordedAgent(options);
    turn(`run-${run}`, calls);
    await provider.shutdown();
    heard.push(...sent);
  }
  return heard;
}

export async function expectHealthyJobToBeQuiet(options) {
  const failed = { ...GPT, error: '500' };
  const retried = [failed, GPT];
  expect(await runJob(options, [retried, retried, retried, [failed], [GPT], [failed], [GPT], [failed]])).toEqual([]);
}
