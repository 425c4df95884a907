// Every duration that decides what an incident is, and when a channel hears of it.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** Answers are added to the records, and whatever waits on the clock is looked at, this often. */
export const TICK_MS = 5 * SECOND;
/** A route is judged by the requests of this time, or by more if those are few. */
export const WINDOW_MS = MINUTE;
/** A service is small while few sessions were answered in this time. */
export const SMALL_MS = 15 * MINUTE;
/** Requests and state that are older make no sound and no page. */
export const HISTORY_MS = HOUR;
/** How long good news must last. It grows fourfold when bad news returns within `RELAPSE_MS`. */
export const HOLD_MS = 2 * MINUTE;
export const LONGEST_HOLD_MS = 2 * HOUR;
export const RELAPSE_MS = HOUR;
/** After this long with no trouble, the first three sessions are counted afresh, and a move to the route is no return. */
export const LATELY_MS = 6 * HOUR;
/** An incident ends after this long with no request, or with only moves. The extra hour keeps a daily job in one incident. */
export const IDLE_MS = DAY + HOUR;
export const KEPT_MS = 30 * DAY;

/** The gaps before a group's reminders with sound. The last is repeated. Without sound there is one a day. */
export const REMINDERS_MS = [15 * MINUTE, HOUR, 4 * HOUR] as const;
/** The least time from a group's news to its good news, and from its message to an edit. */
export const GAP_MS = MINUTE;
/** A service's questions are counted afresh after this long with none. */
export const QUESTIONS_QUIET_MS = 15 * MINUTE;

export const SEND_TIMEOUT_MS = 8 * SECOND;
/** Outlasts an attempt, so that only a process that died loses its turn. */
export const LEASE_MS = 15 * SECOND;
export const LONGEST_BACKOFF_MS = 30 * SECOND;
/** A record from further in the future shows that the clock was set back. Replicas' clocks differ by less. */
export const CLOCK_STEP_MS = 30 * SECOND;
