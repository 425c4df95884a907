// What release 0.2.0 stored in each of several situations, and what must follow when this release starts on it. The files
// are that release's own output, for the channels `recorder` and `second`, and are never rewritten.
import { readFileSync } from 'node:fs';
import { expect, test, vi } from 'vitest';
import { CLAUDE, FAILOVER, GPT } from '../support/agent.mjs';
import { BEGAN_AT, play, setDate, startRecordedAgent } from '../support/restart.ts';

const SESSIONS = ['s1', 's2', 's3', 's4', 's5'];
const ID = 'gqTenLtWZ7Gy';
const each = (sessions, calls) => sessions.map((session) => [session, calls]);

/** `storeWith` puts a folder's file into a store, and gives the options that name the store. */
export function upgrades(storeWith) {
  async function startOn(name, afterMs = 30_000, service = undefined) {
    setDate(BEGAN_AT + afterMs);
    const store = await storeWith(
      readFileSync(new URL(`folder-format-1/${name}.jsonl`, import.meta.url), 'utf8'),
      name,
    );
    const [sent, second] = [[], []];
    const channels = Object.entries({ recorder: sent, second }).map(([name, list]) => ({
      name,
      send: (alert) => void list.push(alert),
    }));
    const start = async () => {
      const agent = startRecordedAgent({ ...store, channels }, 'production', service);
      await agent.provider.forceFlush();
      async function pass(minutes) {
        for (let minute = 0; minute < minutes; minute++) {
          vi.setSystemTime(Date.now() + 60_000);
          await agent.provider.forceFlush();
        }
        expect(agent.warnings).toEqual([]);
      }
      const restart = () => agent.provider.shutdown().then(start);
      return { ...agent, sent, second, pass, restart };
    };
    return start();
  }

  test("one user's session stays throttled, and its recovery is the one all-clear", async () => {
    const agent = await startOn('one-user');
    await play(agent, [
      ['s1', FAILOVER],
      ['s1', [CLAUDE]],
    ]);
    expect(agent.sent).toEqual([]);
    await play(agent, [['s1', [GPT]]]);
    await agent.pass(5);
    expect(agent.sent).toMatchObject([
      { kind: 'recovery', incident: { id: ID, status: 'resolved', sessions: 1, failedCalls: 2, fallbackCalls: 3 } },
    ]);
  });

  test('an incident that was told is not told again, goes on counting, and ends under its id', async () => {
    const agent = await startOn('told');
    await play(agent, each(['s1', 's6'], FAILOVER));
    await agent.pass(3);
    expect(agent.sent).toEqual([]);
    await play(agent, each(SESSIONS.slice(1), [GPT]));
    await agent.pass(4);
    await play(agent, [['s1', [GPT]]]);
    const startedAt = new Date(BEGAN_AT + 200).toISOString();
    const counts = { sessions: 6, failedCalls: 7, fallbackCalls: 7, reasons: { rate_limit: 7 } };
    expect(agent.sent).toMatchObject([{ kind: 'recovery', incident: { id: ID, startedAt, ...counts } }]);
  });

  test('a route that was down stays so with no second page, and its reminder comes on time', async () => {
    const agent = await startOn('down');
    await agent.pass(14);
    expect(agent.sent).toEqual([]);
    await agent.pass(1);
    const incident = { id: ID, level: 'down', sessions: 7, failedCalls: 14 };
    expect(agent.sent.splice(0)).toMatchObject([{ type: 'reminder', silent: false, incident }]);
    await play(agent, each(SESSIONS, [GPT]));
    await agent.pass(4);
    expect(agent.sent).toMatchObject([{ incident: { id: ID, status: 'resolved', worstLevel: 'down' } }]);
  });

  test('an all-clear that waited for one channel goes to that one, once', async () => {
    const agent = await startOn('all-clear-waits', 240_000);
    await play(agent, [['s2', [GPT]]]);
    await (await agent.restart()).pass(3);
    const incident = { id: 'aV7AZKXwA-Mj', status: 'resolved', sessions: 5, failedCalls: 5 };
    expect([agent.sent, agent.second]).toMatchObject([[{ kind: 'recovery', silent: true, incident }], []]);
  });

  test('the incidents of a roll-up stay open with no new sound, and each ends', async () => {
    const agent = await startOn('roll-up', 60_000, 'service-6');
    await agent.pass(2);
    expect(agent.sent).toEqual([]);
    await play(agent, [['s6', [GPT]]]);
    await agent.pass(3);
    expect(agent.sent.filter(({ silent }) => !silent)).toEqual([]);
    expect(agent.sent.flatMap(({ incidents }) => incidents)).toContainEqual(
      expect.objectContaining({ service: 'service-6', status: 'resolved', sessions: 1 }),
    );
  });

  test("waiting questions and their count are sent once, without a session's phone number", async () => {
    const agent = await startOn('questions');
    await agent.restart();
    expect(agent.sent.map(({ kind, count }) => `${kind} ${count}`)).toEqual([1, 1, 1, 2].map((n) => `clarify ${n}`));
    expect(agent.sent[0].fields).toContainEqual({ label: 'Disposition', value: 'failed' });
    expect(JSON.stringify(agent.sent)).not.toContain('555123');
  });

  test('a switch that was routine still is', async () => {
    const agent = await startOn('routine');
    await play(agent, [...each(['s1'], [CLAUDE]), ...each(['s1'], [GPT])]);
    await agent.pass(3);
    expect([agent.found, agent.sent]).toEqual([['s1 switch', 's1 recovery'], []]);
  });
}
