import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { startApp } from '../support/app.ts';

const GPT = 'openai/gpt-4o';
const CLAUDE = 'anthropic/claude-sonnet-4-5';
const scope = '@traceloop/instrumentation-openai';

setFlagsFromString('--expose-gc');
const gc = runInNewContext('gc');

async function isCollected(ref) {
  // A weak reference holds its target until the task that made it is over.
  await new Promise(setImmediate);
  gc();
  return ref.deref() === undefined;
}

test.each([
  ['a library that never ends failed spans', scope, 'failover'],
  ['any other library', 'app', 'switch'],
])('after an open span of %s (%s), another provider is a %s', async (_, scope, kind) => {
  const app = startApp();
  app.turn('s1', GPT);
  const parent = app.start('turn', { 'session.id': 's1' });
  app.startCall(GPT, { parent, scope });
  app.call(CLAUDE, { parent });
  app.end(parent);
  await app.processor.shutdown();
  expect(app.told()).toEqual([`${kind} gpt-4o>claude-sonnet-4-5`]);
});

test('two such calls that were made together are parallel', () => {
  const app = startApp();
  app.turn('s1', GPT);
  const parent = app.start('turn', { 'session.id': 's1' });
  const main = app.startCall(GPT, { parent, scope });
  app.call('openai/gpt-4o-mini', { parent, scope });
  app.end(main);
  app.end(parent);
  expect(app.told()).toEqual([]);
});

test('calls that waited are judged in the order that they ended, whatever their rounded times say', () => {
  const app = startApp();
  app.turn('s1', GPT);
  const parent = app.start('turn', { 'session.id': 's1' });
  const [main, side] = [GPT, 'openai/gpt-4o-mini'].map((route) => app.startCall(route, { parent, scope }));
  const [earlier, later] = [app.tick(2), app.tick(1)];
  side.end(later);
  main.end(earlier);
  app.end(parent);
  expect(app.told()).toEqual([]);
});

test.each([
  ['ends', []],
  ['never ends', ['failover gpt-4o>claude-sonnet-4-5']],
])('a call made together with another provider’s is judged by whether it %s', async (fate, told) => {
  const app = startApp();
  app.turn('s1', GPT);
  const parent = app.start('turn', { 'session.id': 's1' });
  const first = app.startCall(GPT, { parent, scope });
  const second = app.startCall(CLAUDE, { parent });
  await new Promise(setImmediate);
  app.end(second);
  expect(app.told()).toEqual([]);
  if (fate === 'ends') app.end(first, { fails: 'AbortError' });
  app.end(parent);
  expect(app.told()).toEqual(told);
});

test('an unended span is let go of when its root ends', async () => {
  const app = startApp();
  const parent = app.start('turn');
  const unended = new WeakRef(app.startCall(GPT, { parent, scope }));
  app.end(parent);
  expect(await isCollected(unended)).toBe(true);
});

test('an unended span of an earlier turn explains nothing', () => {
  const app = startApp();
  app.turn('s1', GPT);
  app.startCall(GPT, { parent: app.start('turn', { 'session.id': 's1' }), scope });
  app.turn('s1', CLAUDE);
  expect(app.told()).toEqual(['switch gpt-4o>claude-sonnet-4-5']);
});

test('spans that never end are let go of', async () => {
  const app = startApp();
  const first = new WeakRef(app.startCall(GPT, { scope }));
  expect(await isCollected(first)).toBe(false);
  app.tick(80_000);
  for (let count = 0; count < 2_000; count++) app.startCall(GPT, { scope });
  expect(await isCollected(first)).toBe(true);
});

test('a job that starts each run below the last does not keep the old runs', async () => {
  const app = startApp();
  let run = app.start('job');
  let early;
  for (let count = 0; count < 500; count++) {
    const next = app.start('run', { count }, { parent: run });
    if (count === 10) early = new WeakRef(run.attributes);
    app.end(run);
    run = next;
  }
  (await app.exported()).length = 0;
  expect(await isCollected(early)).toBe(true);
  expect(run.isRecording()).toBe(true);
});

test('a title that is made in the background, after its turn has ended, is no switch', async () => {
  const app = startApp();
  for (let turn = 0; turn < 2; turn++) {
    const parent = app.start('turn', { 'session.id': 's1' });
    app.call(GPT, { parent });
    app.end(parent);
    if (turn > 0) app.call(CLAUDE, { parent });
  }
  await app.processor.shutdown();
  expect(app.told()).toEqual([]);
});
