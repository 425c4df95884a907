import { GAP_MS } from '../incidents/timings.ts';
import type { ChannelLog, ToldGroup, ToldQuestions } from '../model/stored.ts';
import { due, type Occasion } from './due.ts';
import { type Group, groupsOf } from './groups.ts';
import { gistOf, groupMessage, type Message, questionsMessage, type Scene, waitingMessage } from './messages.ts';
import { toldOf } from './told.ts';

/** A message is put into words only when it is asked for. */
type Maker = () => Message;

/** All that a channel is due to hear, the most urgent first: bad news, the messages that wait, the other news, and edits. */
export function messagesDue(log: Readonly<ChannelLog>, scene: Scene): Maker[] {
  const { now } = scene;
  const ready = log.queue.filter(({ at }) => at <= now);
  const [first, later, edits]: [Maker[], Maker[], Maker[]] = [[], [], []];
  for (const group of groupsOf(log, scene.incidents, now).sort((a, b) => b.present.down - a.present.down)) {
    const heard = toldOf(log, group.key);
    const occasion = due(group.present, { ...group.told, staleSince: staleSince(group, heard, scene) }, now);
    // Its sessions' messages are older, and may say all that there is to say.
    const own = ready.find(({ about }) => about?.group === group.key);
    if (own && occasion === 'worse') {
      ready.splice(ready.indexOf(own), 1);
      first.push(() => waitingMessage(own, scene));
    } else if (!own && occasion) {
      const list = occasion === 'worse' ? first : occasion === 'edit' ? edits : later;
      list.push(() => groupMessage(group, occasion, heard, scene));
    }
  }
  for (const [key, told] of Object.entries(log.questions)) {
    const occasion = questionsDue(told, now);
    if (occasion) later.push(() => questionsMessage(key, told, occasion, scene));
  }
  return [...first, ...ready.map((waiting) => () => waitingMessage(waiting, scene)), ...later, ...edits];
}

function staleSince(group: Group, { latest }: Readonly<ToldGroup>, scene: Scene): number | undefined {
  if (!latest || group.open.length === 0 || scene.now - latest.at < GAP_MS) return undefined;
  return gistOf(group, scene) === latest.gist ? undefined : latest.at;
}

/** Each question counts as one incident would, and none ever ends. */
function questionsDue(told: ToldQuestions, now: number): Occasion | undefined {
  const standing = { open: 1, down: 0, flags: [] };
  const reminders = told.count > told.toldCount ? 'loud' : 'none';
  return due(
    { ...standing, bad: told.count, hasEndings: false, reminders },
    { ...told, ...standing, bad: told.toldCount },
    now,
  );
}
