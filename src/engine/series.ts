import { printable } from '../common/text.ts';
import type { Metric } from '../model/metric.ts';

/** Once a metric has this many series, names that it has not seen yet are counted as `other`. */
const MAX_SERIES = 200;
const MAX_NAME = 100;
const OTHER = 'other';

/** A label whose value is `undefined` is left out. */
export type Labels = Readonly<Record<string, string | undefined>>;

export interface Point {
  readonly labels: Readonly<Record<string, string>>;
  value: number;
}

/**
 * The series of one metric. Each has `fixed` labels, which have a handful of values, and `names`, which come from spans.
 * Names that were let in keep all their counts, since an error rate with its failures under `other` would be wrong.
 */
export class SeriesSet {
  readonly #points = new Map<string, Point>();
  /** The names that were let in, by their JSON. */
  readonly #names = new Map<string, Labels>();
  readonly #kept: readonly string[];

  /** @param kept The names that never become `other`. Only for a gauge of things whose number has a bound of its own. */
  constructor(kept: readonly string[] = []) {
    this.#kept = kept;
  }

  point(fixed: Labels, names: Labels = {}): Point {
    const isFull = this.#points.size >= MAX_SERIES;
    const shown = mapValues(names, (name) => printable(name, MAX_NAME));
    const namesKey = JSON.stringify(shown);
    if (!isFull) this.#names.set(namesKey, shown);
    if (!this.#names.has(namesKey))
      return this.#find(
        fixed,
        mapValues(shown, (value, name) => (this.#kept.includes(name) ? value : OTHER)),
      );
    // Reasons are the one fixed label with many values, so they give way first.
    const hasRoom = !isFull || this.#points.has(keyOf(fixed, shown));
    return this.#find(hasRoom ? fixed : { ...fixed, reason: fixed.reason && OTHER }, shown);
  }

  /** For a gauge that is counted afresh. A series that falls to zero stays, as some readers would keep its last value. */
  reset(): void {
    for (const [key, point] of this.#points) {
      if (point.value === 0 && this.#points.size > 2 * MAX_SERIES) this.#points.delete(key);
      point.value = 0;
    }
  }

  /**
   * `increase()` sees only what is added to a series after its first sample. So while there is room, each of the
   * `expected` fixed labels has a series at zero for every set of names, those in `alsoFor` included.
   */
  points(expected: readonly Labels[] = [], alsoFor?: SeriesSet): Metric['points'] {
    const points = new Map([...this.#points].map(([key, point]) => [key, { ...point }]));
    for (const names of [...this.#names.values(), ...(alsoFor ? alsoFor.#names.values() : [])]) {
      if (points.size >= MAX_SERIES) break;
      for (const fixed of expected) {
        const key = keyOf(fixed, names);
        if (points.size < MAX_SERIES && !points.has(key)) points.set(key, zero(fixed, names));
      }
    }
    return [...points.values()];
  }

  #find(fixed: Labels, names: Labels): Point {
    const key = keyOf(fixed, names);
    const point = this.#points.get(key) ?? zero(fixed, names);
    this.#points.set(key, point);
    return point;
  }
}

function keyOf(fixed: Labels, names: Labels): string {
  return JSON.stringify([fixed, names]);
}

function zero(fixed: Labels, names: Labels): Point {
  return { labels: mapValues({ ...fixed, ...names }, (value) => value), value: 0 };
}

function mapValues(labels: Labels, change: (value: string, name: string) => string): Record<string, string> {
  return Object.fromEntries(
    Object.entries(labels).flatMap(([name, value]) => (value ? [[name, change(value, name)]] : [])),
  );
}
