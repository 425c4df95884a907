import { DAY, HOUR, MINUTE } from '../incidents/time.ts';
import type { TableSpec } from '../model/state.ts';
import { addCounts, type Counts, countsOf, emptyCounts, subtractCounts } from './counts.ts';
import { type About, isNotice, type Report } from './report.ts';

const OWN_MESSAGES = 3;
const FIRST_GAP_MS = MINUTE;
const LONGEST_GAP_MS = HOUR;
const QUIET_MS = 15 * MINUTE;
/** This many times the reports of a group's last summary are an outage, and do not wait out its gap. */
const SURGE = 10;
const MAX_GROUPS = 50;
/** All groups together get this many messages of their own at once, and one more for each minute that passes. */
const BUDGET = 12;

/** Reports with one topic and service that belong to no incident, such as undelivered questions. */
interface Group {
  about: About;
  /** It takes the reports of its topic that could not open a group, whatever their service and routes. */
  mixed: boolean;
  /** Messages of their own so far. */
  sent: number;
  lastAt: number;
  /** The next summary, and the gap that leads up to it. */
  dueAt: number;
  gapMs: number;
  /** The reports in its last summary. */
  lastNews?: number;
  counts?: Counts;
}

/** Every open group, by its id. */
export interface Groups {
  open: Record<string, Group>;
  /** When the budget will be whole again. */
  refilledAt: number;
}

export interface Summary extends Pick<Group, 'about' | 'mixed'> {
  readonly counts: Counts;
}

export function groupsSpec(keyInFormat1: string): TableSpec<Groups> {
  const create = (): Groups => ({ open: {}, refilledAt: 0 });
  const format1 = { table: 'groups', keyOf: () => keyInFormat1, upgrade };
  return { name: 'groups', limit: 1, idleMs: DAY, watched: true, create, merge, format1 };
}

/** Gives a report a message of its own, or counts it into its group's next summary. */
export function place(groups: Groups, report: Report): 'own' | 'grouped' {
  const { at } = report;
  const known = groups.open[report.groupId];
  if (known && isQuiet(known, at)) delete groups.open[report.groupId];

  const active = Object.values(groups.open).filter((group) => !isQuiet(group, at));
  // However many groups of other topics there are, the first report of a topic is heard.
  const first = !active.some(({ about }) => about.topic === report.topic);
  const affordable = first || groups.refilledAt - at <= (BUDGET - 1) * MINUTE;
  const mayOpen = first || (affordable && active.length < MAX_GROUPS);
  const group = groups.open[report.groupId] ?? openGroup(groups, report, !mayOpen);
  group.lastAt = Math.max(group.lastAt, at);

  if (!group.mixed && group.sent < OWN_MESSAGES && affordable) {
    group.sent += 1;
    groups.refilledAt = Math.max(groups.refilledAt, at) + MINUTE;
    return 'own';
  }
  if (!group.counts) {
    group.counts = emptyCounts(at);
    if (group.dueAt <= at) group.dueAt = at + FIRST_GAP_MS;
  }
  addCounts(group.counts, countsOf(report, group.counts.since, group.mixed));
  if (group.counts.reports >= SURGE * Math.max(group.lastNews ?? 0, 1))
    group.dueAt = Math.min(group.dueAt, at + FIRST_GAP_MS);
  return 'grouped';
}

/** Takes the summaries that are due, or with `all` every one, and closes the groups that have gone quiet. */
export function takeSummaries(groups: Groups, now: number, all = false): Summary[] {
  const summaries: Summary[] = [];
  for (const [id, group] of Object.entries(groups.open)) {
    const { about, mixed, counts } = group;
    const quiet = isQuiet(group, now);
    if (counts && (all || quiet || now >= group.dueAt)) {
      summaries.push({ about, mixed, counts });
      group.counts = undefined;
      group.lastNews = counts.reports;
      group.gapMs = Math.min(2 * group.gapMs, LONGEST_GAP_MS);
      group.dueAt = now + group.gapMs;
    }
    if (quiet) delete groups.open[id];
  }
  return summaries;
}

/** Infinity when nothing waits. */
export function nextSummaryAt(groups: Pick<Groups, 'open'>): number {
  const waiting = Object.values(groups.open).filter(({ counts }) => counts);
  return Math.min(...waiting.map(({ dueAt, lastAt }) => Math.min(dueAt, lastAt + QUIET_MS)));
}

/** A session's record knows when it was counted in its own group, but not in a mixed one, which counts its reports. */
export function sessionsIn({ about, mixed, counts }: Summary): number {
  return mixed || isNotice(about.topic) ? counts.reports : counts.sessions;
}

function isQuiet({ lastAt }: Group, now: number): boolean {
  return now - lastAt >= QUIET_MS;
}

function openGroup(groups: Groups, report: Report, mixed: boolean): Group {
  const { groupId, topic, service, environment, from, to, at } = report;
  const id = mixed ? topic : groupId;
  const about = { topic, service, environment, from, to };
  groups.open[id] ??= { about, mixed, sent: 0, lastAt: at, dueAt: at + FIRST_GAP_MS, gapMs: FIRST_GAP_MS };
  return groups.open[id];
}

/** What `base` had counted is now either in `local` or in a summary that `local` sent, so `shared` gives it up. */
function merge(shared: Groups, local: Groups, base: Groups): void {
  for (const [id, { counts: known }] of Object.entries(base.open)) {
    const [theirs, ours] = [shared.open[id], local.open[id]];
    if (!known) continue;
    // If another replica has summarised it meanwhile, ours gives it up instead.
    const holder = [theirs, ours].find((group) => group?.counts?.since === known.since);
    if (!holder?.counts) continue;
    subtractCounts(holder.counts, known);
    if (holder.counts.reports === 0) holder.counts = undefined;
  }
  for (const [id, ours] of Object.entries(local.open)) {
    const theirs = shared.open[id];
    if (!theirs) {
      shared.open[id] = ours;
      continue;
    }
    theirs.sent = Math.max(theirs.sent, ours.sent);
    theirs.lastAt = Math.max(theirs.lastAt, ours.lastAt);
    if (theirs.counts && ours.counts) addCounts(theirs.counts, ours.counts);
    else theirs.counts ??= ours.counts;
  }
  shared.refilledAt = Math.max(shared.refilledAt, local.refilledAt);
}

function upgrade(record: unknown): Groups {
  type OldGroup = Omit<Group, 'about' | 'counts'> & { subject: About; tally?: Counts };
  const { open, refilledAt } = record as { open: Record<string, OldGroup>; refilledAt: number };
  const groups = Object.entries(open).map(([id, { subject, tally, ...rest }]) => [
    id,
    { ...rest, about: subject, counts: tally },
  ]);
  return { open: Object.fromEntries(groups), refilledAt };
}
