import type { Metric } from '../model/metric.ts';

/** After this long with no reader, the counts of an unseen series may be old, and a rise from zero would be false news. */
const UNWATCHED_MS = 10 * 60_000;
/** The longest that a series waits for a reader that does not come back. */
const MAX_HOLD_MS = 2 * 60_000;

interface Hold {
  readonly reader: string;
  readonly sinceMs: number;
}

/**
 * Prometheus's `increase()` counts only what is added to a series after its first sample, so a series that is born with
 * a burst of five shows no increase. This shows such a series as zero first, and its true count from the next reading.
 *
 * A series is held until the reader that saw it first comes back. By then the other server of a redundant pair has seen
 * the zero too. All readers see the same values, so none ever sees a counter fall.
 */
export class ZeroStart {
  /** Each counter series of the last reading, with its hold if it has one. */
  #series = new Map<string, Hold | undefined>();
  #readAtMs = Date.now();

  /** Without `mayHold`, every series shows its true count from now on. */
  read(metrics: readonly Metric[], reader: string, mayHold = true): Metric[] {
    const nowMs = Date.now();
    const before = this.#series;
    const isWatched = nowMs - this.#readAtMs < UNWATCHED_MS;
    this.#series = new Map();
    this.#readAtMs = nowMs;

    const holdOf = (key: string, value: number): Hold | undefined => {
      if (!before.has(key)) return value > 0 && isWatched ? { reader, sinceMs: nowMs } : undefined;
      const hold = before.get(key);
      return hold && hold.reader !== reader && nowMs - hold.sinceMs < MAX_HOLD_MS ? hold : undefined;
    };
    return metrics.map((metric) => {
      if (metric.type !== 'counter') return metric;
      const points = metric.points.map(({ labels, value }) => {
        const key = metric.name + JSON.stringify(labels);
        const hold = mayHold ? holdOf(key, value) : undefined;
        this.#series.set(key, hold);
        return { labels, value: hold ? 0 : value };
      });
      return { ...metric, points };
    });
  }
}
