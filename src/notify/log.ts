// What is put into a channel's log. These edit the record, and do nothing else.

import { digest } from '../common/digest.ts';
import { versionOf } from '../incidents/rewind.ts';
import { FEW_SESSIONS } from '../incidents/rules.ts';
import { IDLE_MS, KEPT_MS, LATELY_MS, QUESTIONS_QUIET_MS } from '../incidents/timings.ts';
import type { ClarifyFinding } from '../model/finding.ts';
import type { TableSpec } from '../model/state.ts';
import type { ChannelLog, IncidentRecord, ToldQuestions, Waiting } from '../model/stored.ts';
import { enter, entryOf, toldOf } from './told.ts';

export const MAX_WAITING = 100;
const MAX_NOTICES = 200;
/** The questions of further services are counted together. */
const MAX_QUESTION_GROUPS = 50;

/** `grouped`: a message about many speaks for it. `untold`: it is a recovery from trouble that the channel knows to be over. */
export type Placement = 'queued' | 'grouped' | 'untold';

export const logSpec: TableSpec<ChannelLog> = {
  name: 'told',
  limit: 1000,
  idleMs: KEPT_MS,
  watched: true,
  urgent: true,
  create: () => ({ updatedAt: 0, groups: {}, questions: {}, notices: {}, queue: [], lost: 0, sends: [] }),
  merge,
  versionOf,
};

/** Queues a session's finding, if that is one of the first three of its group. */
export function addFinding(
  log: ChannelLog,
  message: Required<Waiting>,
  session: string,
  incident: IncidentRecord | undefined,
  now: number,
): Placement {
  const { lane, group, incidentId } = message.about;
  const heard = toldOf(log, group);
  const singles = now - heard.singlesAt > LATELY_MS ? [] : heard.singles;
  if (!singles.includes(session) && singles.length >= FEW_SESSIONS) return 'grouped';
  log.groups[group] = Object.assign(heard, { singles: [...new Set([...singles, session])], singlesAt: now });

  // What the throttle still holds back is overtaken. Of the rest, the latest is enough to make sense of this one.
  const earlier = log.queue.filter(({ about }) => about?.lane === lane);
  const kept = earlier.findLast(({ at, alert }) => at <= now && alert.type !== 'reminder');
  log.queue = log.queue.filter((one) => one === kept || !earlier.includes(one));
  if (message.alert.kind === 'recovery') {
    const entry = heard.incidents.find(({ id }) => id === incidentId);
    const wasHeld = earlier.some(({ at }) => at > now);
    const isKnown = !wasHeld && (entry ? entry.state !== 'over' : !incident || kept?.about?.incidentId === incidentId);
    if (!isKnown && !entry && incident?.ending) enter(heard, [entryOf(incident, 'over', now)], now);
    if (!isKnown) return 'untold';
  }
  push(log, message);
  return 'queued';
}

/** Counts a question, and queues its message if it is one of its service's first three. */
export function addQuestion(
  log: ChannelLog,
  message: Waiting,
  about: Pick<ToldQuestions, 'topic' | 'service' | 'environment' | 'trace'>,
  { disposition }: ClarifyFinding,
): Placement {
  const { at } = message;
  forgetOld(log, at);
  const own = digest(about.service, about.environment, about.topic);
  const hasRoom = own in log.questions || Object.keys(log.questions).length < MAX_QUESTION_GROUPS;
  const key = hasRoom ? own : about.topic;
  const fresh = { ...about, ...(!hasRoom && { service: 'other services', environment: undefined }) };
  const told = log.questions[key] ?? {
    ...fresh,
    at,
    newsAt: at,
    reminders: 0,
    count: 0,
    toldCount: 0,
    dispositions: {},
    firstAt: at,
    lastAt: at,
  };
  log.questions[key] = Object.assign(told, { count: told.count + 1, lastAt: at, trace: about.trace });
  told.dispositions[disposition] = (told.dispositions[disposition] ?? 0) + 1;
  if (told.count > FEW_SESSIONS) return 'grouped';
  Object.assign(told, { toldCount: told.count, at });
  push(log, message);
  return 'queued';
}

/** Queues a notice, unless the one with this key has been given and is not due again. */
export function addNotice(log: ChannelLog, message: Waiting, key: string, quietMs: number): void {
  forgetOld(log, message.at);
  if (key in log.notices || Object.keys(log.notices).length >= MAX_NOTICES) return;
  log.notices[key] = { at: message.at + quietMs };
  push(log, message);
}

export function forgetOld(log: ChannelLog, now: number): void {
  for (const [key, { at }] of Object.entries(log.notices)) if (at <= now) delete log.notices[key];
  for (const [key, { count, toldCount, lastAt }] of Object.entries(log.questions))
    if (count === toldCount && now - lastAt > QUESTIONS_QUIET_MS) delete log.questions[key];
  for (const [key, { incidents, singlesAt }] of Object.entries(log.groups)) {
    const isOver = incidents.every(({ state, at }) => state === 'over' && now - at > IDLE_MS);
    if (isOver && now - singlesAt > LATELY_MS) delete log.groups[key];
  }
}

function push(log: ChannelLog, message: Waiting): void {
  if (log.queue.push(message) <= MAX_WAITING) return;
  log.queue.splice(
    Math.max(
      0,
      log.queue.findIndex(({ alert }) => alert.kind !== 'exhausted'),
    ),
    1,
  );
  log.lost++;
}

/** Folds in what another process has queued and told since `base`. */
function merge(shared: ChannelLog, local: ChannelLog, base: ChannelLog): void {
  const has = ({ queue }: ChannelLog, { id }: Waiting): boolean => queue.some((one) => one.id === id);
  shared.queue = shared.queue.filter((one) => has(local, one) || !has(base, one));
  for (const one of local.queue) if (!has(base, one) && !has(shared, one)) push(shared, one);
  for (const [key, ours] of Object.entries(local.groups)) {
    const theirs = toldOf(shared, key);
    const known = new Map(theirs.incidents.map(({ id, at }) => [id, at]));
    const newer = ours.incidents.filter(({ id, at }) => at > (known.get(id) ?? 0));
    shared.groups[key] = Object.assign(theirs, ours.at >= theirs.at && { ...ours, incidents: theirs.incidents });
    enter(theirs, newer, local.updatedAt);
  }
  for (const [key, ours] of Object.entries(local.questions))
    if (ours.lastAt > (shared.questions[key]?.lastAt ?? 0)) shared.questions[key] = ours;
  Object.assign(shared.notices, local.notices);
  shared.lost = Math.max(0, shared.lost + local.lost - base.lost);
  if (shared.lease?.owner === base.lease?.owner) shared.lease = local.lease;
}
