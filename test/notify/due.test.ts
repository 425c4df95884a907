import { expect, test } from 'vitest';
import { due } from '../../src/notify/due.ts';
import { HOUR, MINUTE } from '../support/alerts.ts';

const OPEN = { open: 1, bad: 1, down: 0, flags: [] };
const present = (more) => ({ ...OPEN, hasEndings: false, reminders: 'loud', ...more });
const told = (more) => ({ ...OPEN, at: 0, newsAt: 0, reminders: 0, ...more });

test('the number of incidents is news at 1, 2, 3, 9, 27 and 81', () => {
  const counts = Array.from({ length: 100 }, (_, index) => index + 1);
  expect(counts.filter((bad) => due(present({ bad }), told({ bad: bad - 1 }), 0))).toEqual([1, 2, 3, 9, 27, 81]);
});

test.each([
  ['a first incident', { bad: 0 }, { open: 0, bad: 0 }, 0, 'worse'],
  ['a route going down', { down: 1 }, {}, 0, 'worse'],
  ['a new flag, though another has gone', { flags: ['auth'] }, { flags: ['failing'] }, MINUTE, 'worse'],
  ['one more flag right after a sound', { flags: ['auth', 'failing'] }, { flags: ['auth'] }, 0, undefined],
  ['a first flag', { flags: ['auth'] }, {}, 0, 'worse'],
  ['a flag going', {}, { flags: ['auth'] }, MINUTE, 'better'],
  ['good news right after other news', {}, { down: 1 }, MINUTE - 1, undefined],
  ['the end of one of several', { hasEndings: true }, {}, MINUTE, 'better'],
  ['the end of the last', { open: 0, bad: 0, hasEndings: true }, {}, MINUTE, 'resolved'],
  ['no change', {}, {}, 15 * MINUTE - 1, undefined],
  ['no change for 15 minutes', {}, {}, 15 * MINUTE, 'reminder'],
  ['59 minutes after one reminder', {}, { reminders: 1 }, 59 * MINUTE, undefined],
  ['four hours after many', {}, { reminders: 9 }, 4 * HOUR, 'reminder'],
  ['23 hours of muted trouble', { reminders: 'muted' }, {}, 23 * HOUR, undefined],
  ['an hour of trouble that is mending', { reminders: 'none' }, {}, HOUR, undefined],
  ['new counts after a minute', {}, { staleSince: 0 }, MINUTE, 'edit'],
])('%s', (_, now, before, afterMs, occasion) => {
  expect(due(present(now), told(before), afterMs)).toBe(occasion);
});
