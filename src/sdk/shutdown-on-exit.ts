const SIGNAL_EXIT_CODES = { SIGINT: 130, SIGTERM: 143 };

/** All SDKs share one set of listeners, which would otherwise take each other for the app's own. */
const stops: (() => Promise<void>)[] = [];

/**
 * Shuts a `NodeSDK` or a tracer provider down before the process ends, so that waiting alerts and spans are sent: when the
 * app runs out of work, after an uncaught error, and on `SIGINT` or `SIGTERM`. The process then ends as it would have.
 *
 * Where the app has a handler of its own, this stands back. Await the function that it returns there, and before
 * `process.exit()`. That function shuts down once, and never rejects.
 */
export function shutdownOnExit(sdk: { shutdown(): Promise<unknown> }): () => Promise<void> {
  let stopping: Promise<void> | undefined;
  const stop = (): Promise<void> => {
    stopping ??= (async () => void (await sdk.shutdown()))().catch(console.error);
    return stopping;
  };
  if (stops.push(stop) === 1) listen(() => Promise.all(stops.map((each) => each())));
  return stop;
}

function listen(stopAll: () => Promise<unknown>): void {
  process.once('beforeExit', stopAll);
  process.on('uncaughtExceptionMonitor', (error) => {
    if (process.listenerCount('uncaughtException') > 0) return;
    console.error(error);
    process.once('uncaughtException', () => void stopAll().then(() => process.exit(1)));
  });
  for (const [signal, code] of Object.entries(SIGNAL_EXIT_CODES)) {
    // It goes first, to count the app's `once` listeners before they are removed.
    process.prependOnceListener(signal as NodeJS.Signals, async () => {
      if (process.listenerCount(signal) > 0) return;
      await stopAll();
      process.kill(process.pid, signal);
      // A container's first process ignores that signal, and Deno takes a moment over it.
      setTimeout(() => process.exit(code), 200);
    });
  }
}
