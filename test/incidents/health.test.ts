import { beforeEach, describe, expect, test } from 'vitest';
import { CLAUDE, GPT, SECOND, useFakeTime } from '../support/alerts.ts';
import { fails, fallsBack, runsOut, startWorld, well } from '../support/world.ts';

beforeEach(useFakeTime);

const NEVER_ENDS = { ms: Number.POSITIVE_INFINITY };

/** A service that is not small, and whose pace is known. */
async function busy(options) {
  const world = startWorld(options);
  await world.live(3, well);
  return world;
}

describe('a busy service is down', () => {
  test.each([
    ['nine calls in ten fail', (call, n) => call(GPT, n % 10 ? { error: '503' } : {}), 1],
    ['every call hangs', (call) => call(GPT, NEVER_ENDS), 1.5],
    ['every answer is empty', (call) => call(GPT, { output: 0 }), 1],
    ['answers lose their count of output', (call) => call(GPT, { output: null }), 1],
    ['a watchdog aborts every call', (call) => call(GPT, { error: 'AbortError', ms: 90 * SECOND }), 2],
    ['the fallback fails too', runsOut(), 1],
  ])('when %s, and is told when it is over', async (_, script, withinMinutes) => {
    const { live, heard, story } = await busy();
    await live(5, script);
    expect(heard.find(({ incident }) => incident.level === 'down')).toMatchObject({ silent: false, kind: 'exhausted' });
    expect(heard.find(({ incident }) => incident.level === 'down').minute).toBeLessThanOrEqual(3 + withinMinutes);
    await live(4, well);
    expect(story().slice(-2)).toEqual(['down!', 'resolved']);
  });

  test.each([{ users: 10 }, { users: 0 }])('with no span around its turns, and $users sessions', async (users) => {
    const { live, story } = startWorld();
    await live(3, well, { ...users, rootless: true, perMinute: 12 });
    await live(2, fails(), { ...users, rootless: true, perMinute: 12 });
    expect(story()).toContain('down!');
  });

  test('and gets no all-clear when the errors turn into empty answers', async () => {
    const { live, heard } = await busy();
    await live(3, fails());
    await live(10, (call) => call(GPT, { output: 0 }));
    expect(heard.at(-1).incident).toMatchObject({ status: 'open', level: 'down' });
  });
});

describe('a busy service is not down', () => {
  test('for one exhausted turn, which is told without sound', async () => {
    const { live, story } = await busy();
    await live(10, (call, n) => (n === 100 ? runsOut() : well)(call));
    expect(story()).toEqual(['degraded']);
  });

  test("for one tenant's bad key, though that has sound", async () => {
    const { live, story, heard } = await busy();
    await live(10, (call, n) => (n % 10 ? well : fails('401'))(call));
    expect(story()).toEqual(['degraded!']);
    expect(heard[0].title).toMatch(/1 request in \d+ gets no answer, and the primary's key is refused/);
  });

  test.each([{ users: 10 }, { users: 0 }])(
    'while a fallback answers, with no span around its turns and $users sessions',
    async (users) => {
      const { live, story } = startWorld();
      await live(3, well, { ...users, rootless: true });
      await live(10, (call) => call(GPT, { error: '429' }).then(() => fallsBack()(call)), { ...users, rootless: true });
      expect(story()).toEqual(['degraded', 'fallback!']);
    },
  );

  test('when one request in four gets no answer, which has sound and no all-clear', async () => {
    const { live, story, heard } = await busy();
    await live(12, (call, n) => (n % 4 ? well : fails())(call));
    expect(story()).toEqual(['degraded!']);
    expect(heard[0].incident).toMatchObject({ unanswered: 5, failedCalls: 5 });
  });

  test('once calls that seemed to hang prove to be slow, and that pace is usual after an hour', async () => {
    const { live, story, heard } = await busy();
    await live(70, (call) => call(GPT, { ms: 100 * SECOND }), { perMinute: 10 });
    expect(story()).toEqual(['degraded!', 'still degraded!', 'resolved']);
    expect(heard[1].title).toContain('all requests are very slow');
    expect(heard[2].incident).toMatchObject({ unanswered: 0, failedCalls: 0 });
  });
});

test.each([
  ['a retry answers', (call) => call(GPT, { error: '429' }).then(() => call(GPT))],
  ['users stop their calls', (call) => call(GPT, { error: 'AbortError' })],
  ['prompts are too long', fails('context_length_exceeded')],
  ['a long answer takes long', (call) => call(GPT, { ms: 100 * SECOND, output: 4000 })],
  ['streams are left unread after their turns', async (call) => void call(GPT, NEVER_ENDS)],
  ['streams that have begun go on for long', (call) => call(GPT, { ...NEVER_ENDS, event: 'first chunk' })],
])('nothing is told when %s', async (_, script) => {
  const { live, heard } = await busy();
  await live(10, (call, n) => (_ === 'a long answer takes long' && n % 20 ? well : script)(call));
  expect(heard).toEqual([]);
});

test.each([120, 600])(
  'timeouts of %i s that end after the provider is back make no sound, then or later',
  async (seconds) => {
    const { live, story } = await busy();
    await live(4, (call) => call(GPT, { error: 'timeout', ms: seconds * SECOND }));
    await live(30, well, { perMinute: 10 });
    expect(story()).toEqual(['degraded!', 'down!', 'resolved']);
  },
);

test('a fallback that is asked in a trace of its own leaves no request unanswered', async () => {
  const { live, turn, story, processor } = await busy();
  await live(5, async (call, n) => {
    await fails()(call);
    setTimeout(() => turn(`s${n % 10}`, (next) => next(CLAUDE)), 50);
  });
  expect(story()).toEqual(['degraded', 'fallback!']);
  expect(processor.status().incidents).toMatchObject([{ unanswered: 0, failedCalls: 100, fallbackCalls: 100 }]);
});

test('nothing is told of an app that never counts its output', async () => {
  const { live, heard } = startWorld();
  await live(3, (call) => call(GPT, { output: null }));
  expect(heard).toEqual([]);
});

test('timeouts that go on are counted, though some calls are answered meanwhile', async () => {
  const { live, heard } = await busy();
  await live(7, (call, n) => call(GPT, n % 5 ? { error: 'timeout', ms: 120 * SECOND } : {}));
  expect(heard.at(-1).incident).toMatchObject({ status: 'open', level: 'down' });
});

test('a primary that times out before the fallback answers is soon known to be on the fallback', async () => {
  const { live, story } = await busy();
  await live(15, (call) => call(GPT, { error: 'timeout', ms: 120 * SECOND }).then(() => call(CLAUDE)));
  expect(story()).toEqual(['degraded!', 'down!', 'fallback']);
});

test("a turn's calls to one route are one request, so a tool loop that fails at its end is an outage", async () => {
  const { live, story, processor } = startWorld();
  const loop = (last) => async (call) => {
    for (let step = 0; step < 4; step++) await call(GPT, { ms: 500 });
    await call(GPT, { ms: 500, ...last });
  };
  await live(3, loop({}));
  await live(2, loop({ error: '500' }));
  expect(story().at(-1)).toBe('down!');
  expect(processor.status().routes[0].lastHour).toMatchObject({ answered: 60, unanswered: 40 });
});

describe('a quiet service', () => {
  test.each(['401', '402', '404'])('is told of HTTP %s at its first failed run', async (error) => {
    const { live, story } = startWorld();
    await live(60, fails(error), { perMinute: 1 / 60 });
    expect(story()[0]).toBe('degraded!');
  });

  test('is down when three requests in a row get no answer, and none does for a minute', async () => {
    const { live, idle, story } = startWorld();
    await live(1, well, { users: 1 });
    await live(0.15, fails(), { users: 1 });
    await idle(0.5);
    expect(story()).toEqual([]);
    await idle(0.6);
    expect(story()).toEqual(['down!']);
  });

  test('is down when one turn goes on retrying', async () => {
    const { turn, idle, story } = startWorld();
    void turn('s1', async (call) => {
      for (let n = 0; n < 18; n++) await call(GPT, { error: '503', ms: 10 * SECOND });
    });
    await idle(3.3);
    expect(story()).toEqual(['down!']);
  });

  test('makes no further sound while no request comes, and closes the incident after a day', async () => {
    const { live, idle, story, heard } = startWorld();
    await live(0.2, fails(), { users: 1 });
    await idle(26 * 60);
    expect(story()).toEqual(['down!', 'still down', 'resolved']);
    expect(heard.at(-1).title).toContain('the primary may still be failing');
  });
});

test('the counts are exact, from the first failure, and each cause stands beside its route', async () => {
  const { live, heard } = await busy();
  await live(2, fallsBack());
  await live(1, runsOut('401'));
  await live(3, well);
  expect(heard.find(({ incident }) => incident.reasons.auth).text).toMatch(
    /the fallback's key is refused\n.*Primary: openai\/gpt-4o: rate_limit ×40, \w+ ×1\nFallback: anthropic\/claude-sonnet-4-5: answered ×40, auth ×1/s,
  );
  const { incident } = heard.at(-1);
  expect(incident).toMatchObject({
    status: 'resolved',
    sessions: 10,
    unanswered: 20,
    failedCalls: 80,
    fallbackCalls: 40,
  });
  expect(incident).toMatchObject({
    tokens: { input: 40_000, output: 4000 },
    cost: { fallbackUsd: 0.18, primaryUsd: 0.14 },
  });
  expect(incident.failures).toContainEqual({ route: CLAUDE, reason: 'auth', calls: 20 });
});

test('a route that never answered is not called a fallback', async () => {
  const { live, heard } = await busy();
  await live(1, runsOut());
  expect(heard.at(-1).text).toMatch(/Also tried: anthropic\/claude-sonnet-4-5: overloaded/);
});

test('good news must hold four times as long after each relapse', async () => {
  const { live, heard, minute } = await busy();
  const waits = [];
  for (const calm of [5, 12, 40]) {
    await live(2, fails());
    const from = minute();
    await live(calm, well, { perMinute: 10 });
    waits.push(Math.round(heard.findLast(({ incident }) => incident.status === 'resolved').minute - from));
  }
  expect(waits).toEqual([2, 8, 32]);
});

test('a trickle is one muted message, which ends after two hours without it', async () => {
  const { live, story } = await busy();
  await live(180, (call, n) => (n % 100 ? well : fallsBack())(call), { perMinute: 2 });
  expect(story()).toEqual(['degraded']);
  await live(125, well, { perMinute: 1 });
  expect(story()).toEqual(['degraded', 'resolved']);
});

describe('moves with no failure seen', () => {
  const moves = (call) => call(CLAUDE);

  test('are routine in a busy service while both routes answer, which one muted notice says', async () => {
    const { live, story } = await busy();
    await live(30, (call, n) => (n % 3 ? well : moves)(call));
    expect(story()).toEqual(['notice']);
  });

  test('are an incident once the route has stopped, which is not called a fallback', async () => {
    const { live, story, heard } = await busy();
    await live(30, moves);
    await live(3, well);
    expect(story()).toEqual(['fallback!', 'resolved']);
    expect(heard[0].text).toMatch(/^⚠️ Moved: .* with no failure seen\n.*Moved to: anthropic/s);
    expect(heard[1].incident.fallbackCalls).toBe(600);
  });

  test('end after a day, when the new route is taken for the primary', async () => {
    const { live, story, heard } = await busy();
    await live(2, moves);
    await live(27 * 60, moves, { perMinute: 0.3 });
    expect(story()).toEqual(['fallback!', 'still fallback', 'resolved']);
    expect(heard.at(-1).title).toContain('now taken for the primary');
  });

  test.each([
    [undefined, ['degraded!', 'resolved', 'notice']],
    ['openai/gpt-4o', ['degraded!', 'resolved', 'degraded!', 'resolved']],
  ])('of one user are told once, or every time with the primary named as %s', async (primary, told) => {
    const { live, story } = startWorld({ primary });
    for (const script of [well, well, well, moves, well, well, moves, well])
      await live(10, script, { users: 1, perMinute: 0.1 });
    expect(story()).toEqual(told);
  });
});

test('an outage is told though a thousand lesser incidents have filled the room', async () => {
  const { live, heard, warnings } = await busy();
  const typo = (call, n) =>
    call({ provider: 'acme', model: `tenant-${n}x` }, { error: '500' }).then(() => call(CLAUDE));
  await live(1, typo, { perMinute: 1100, users: 0, service: 'gateway' });
  await live(1.5, fails());
  expect(heard.findLast(({ incident }) => incident.service === 'bot').incident.level).toBe('down');
  expect(warnings).toEqual([expect.stringContaining('Over 1000 routes')]);
});
