/** Where the library's own messages go. `console` fits. Messages never hold a secret, a prompt or an answer. */
export interface Logger {
  /** Something that the operator should fix or know. */
  warn(message: string): void;
  /** Why a call did or did not alert. Called only with `debug` on. */
  debug?(message: string): void;
}

/** The logger as the code uses it: it never throws, and each message is one printable line. */
export interface Log {
  warn(message: string): void;
  /** Warns at most once an hour for each `topic`. */
  warnOnce(topic: string, message: string): void;
  /** Absent unless debugging, so `log.debug?.(…)` does not even build its message. */
  readonly debug?: (message: string) => void;
}
