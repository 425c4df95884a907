// An outage as a Collector would deliver it to stages: in batches, some of them late, and so out of order.
import { expect } from 'vitest';
import { resolveConfig } from '../../src/config/resolve.ts';
import { createStage } from '../../src/engine/stage.ts';
import { readJsonSpans } from '../../src/otlp/json.ts';
import { MINUTE, SECOND } from './alerts.ts';
import { ANTHROPIC, OPENAI, request, turn } from './otlp.mjs';
import { randomFrom } from './random.ts';

const BATCH_MS = 5 * SECOND;
const LATEST_BATCH_MS = 20 * SECOND;
const FALLBACK = { ...ANTHROPIC, 'gen_ai.usage.input_tokens': 1000, 'gen_ai.usage.output_tokens': 100 };
const CALLS = {
  well: [[OPENAI]],
  fallback: [[OPENAI, 429], [FALLBACK]],
  down: [
    [OPENAI, 429],
    [ANTHROPIC, 529],
  ],
};
const SPELLS = [
  ...Array(2).fill('well'),
  ...Array(4).fill('fallback'),
  ...Array(3).fill('down'),
  ...Array(4).fill('well'),
];

/** Plays thirteen minutes, and checks what the chat heard against the truth. `pass(ms)` lets fake time go by. */
export async function expectOutageTold({ seed, perMinute, replicas = 1, pass, options = {} }) {
  const random = randomFrom(seed);
  const startMs = Date.now();
  const minuteOf = (time) => (new Date(time).getTime() - startMs) / MINUTE;
  const [heard, warnings] = [[], []];
  const channels = [{ name: 'chat', send: (alert) => void heard.push({ ...alert, minute: minuteOf(Date.now()) }) }];
  const config = resolveConfig({ channels, logger: { warn: (line) => warnings.push(line) }, ...options }, {});
  const stages = Array.from({ length: replicas }, () => createStage(config, () => {}));

  const truth = { sessions: new Set(), failedCalls: 0, fallbackCalls: 0 };
  let turns = 0;
  for (let ms = 0; ms < SPELLS.length * MINUTE; ms += BATCH_MS) {
    const spell = SPELLS[Math.floor(ms / MINUTE)];
    const spans = [];
    while (turns < (perMinute * (ms + BATCH_MS)) / MINUTE) {
      // Each session has a turn about every two minutes, on whichever replica its batch goes to.
      const session = `s${turns++ % (2 * perMinute)}`;
      spans.push(...turn(session, CALLS[spell]));
      if (spell !== 'well') truth.sessions.add(session);
      truth.failedCalls += CALLS[spell].filter(([, status]) => status).length;
      truth.fallbackCalls += Number(spell === 'fallback');
    }
    const batch = readJsonSpans(request(spans, { resource: { 'deployment.environment.name': 'production' } }));
    const stage = stages[Math.floor(random() * replicas)];
    setTimeout(() => stage.ingest(batch), random() < 0.3 ? random() * LATEST_BATCH_MS : 0);
    await pass(BATCH_MS);
  }
  await Promise.all([...stages.map((stage) => stage.shutdown()), pass(SECOND)]);

  const first = (level) => heard.find(({ incident, silent }) => incident.level === level && !silent).minute;
  expect(heard[0].minute - 2).toBeLessThanOrEqual(0.5);
  expect(first('fallback') - 2).toBeLessThanOrEqual(2);
  expect(first('down') - 6).toBeLessThanOrEqual(1.5);
  expect(heard.length, heard.map(({ minute, title }) => `${minute} ${title}`).join('\n')).toBeLessThanOrEqual(7);
  expect(new Set(heard.map(({ incident }) => incident.id)).size).toBe(1);
  const { incident, minute } = heard.at(-1);
  expect(incident).toMatchObject({
    ...truth,
    status: 'resolved',
    worstLevel: 'down',
    environment: 'production',
    sessions: truth.sessions.size,
    tokens: { input: 1000 * truth.fallbackCalls, output: 100 * truth.fallbackCalls },
  });
  expect(minute - 9).toBeLessThanOrEqual(3);
  expect([minuteOf(incident.startedAt), minuteOf(incident.endedAt)]).toEqual([
    expect.closeTo(2, 0),
    expect.closeTo(9, 0),
  ]);
  expect(warnings).toEqual([]);
}
