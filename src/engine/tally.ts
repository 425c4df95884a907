import { printable } from '../common/text.ts';
import type { Call } from '../detect/call.ts';
import type { Finding } from '../model/finding.ts';
import type { Metric } from '../model/metric.ts';
import type { AlertResult } from '../model/settings.ts';
import { showRoute } from '../routes/routes.ts';

/** Each metric has at most this many label sets. Further ones are counted with `other` for every name from a span. */
const MAX_SERIES = 200;
const OTHER = 'other';

type Labels = Record<string, string>;
type Point = { readonly labels: Labels; value: number };

class Counter {
  readonly #points = new Map<string, Point>();

  /** `fixed` labels have a handful of values. `open` ones come from spans. */
  point(fixed: Labels, open: Labels = {}): Point {
    const labelled = (value: (text: string) => string): [string, Labels] => {
      const labels = {
        ...fixed,
        ...Object.fromEntries(Object.entries(open).map(([name, text]) => [name, value(text)])),
      };
      return [JSON.stringify(labels), labels];
    };
    let [key, labels] = labelled((text) => printable(text, 100));
    if (!this.#points.has(key) && this.#points.size >= MAX_SERIES) [key, labels] = labelled(() => OTHER);
    const point = this.#points.get(key) ?? { labels, value: 0 };
    this.#points.set(key, point);
    return point;
  }

  get points(): Point[] {
    return [...this.#points.values()];
  }
}

/** Plain counts, read when metrics are collected. A span hook only adds one to a number. */
export class Tally {
  readonly #calls = new Counter();
  readonly #findings = new Counter();
  readonly #questions = new Counter();
  readonly #alerts = new Counter();
  /** One `routes` object stands for one route and outcome. */
  readonly #callPoints = new WeakMap<object, Point>();

  call({ routes, outcome }: Call): void {
    let point = routes && this.#callPoints.get(routes);
    if (!point) {
      const { provider = 'unknown', model = 'unknown' } = routes ? showRoute(routes.answered) : {};
      point = this.#calls.point({ outcome }, { provider, model });
      if (routes) this.#callPoints.set(routes, point);
    }
    point.value++;
  }

  finding(finding: Finding): void {
    if (finding.kind === 'clarify') {
      this.#questions.point({ disposition: finding.disposition, outcome: finding.outcome }).value++;
      return;
    }
    const { kind, from, to } = finding;
    const routes = {
      from_provider: from.provider,
      from_model: from.model,
      to_provider: to.provider,
      to_model: to.model,
    };
    this.#findings.point({ kind }, routes).value++;
  }

  alert(result: AlertResult, count = 1): void {
    this.#alerts.point({ result }).value += count;
  }

  metrics(trackedSessions: number): Metric[] {
    const counter = (name: string, description: string, { points }: Counter): Metric => ({
      name: `fallback_alert.${name}`,
      description,
      type: 'counter',
      points,
    });
    return [
      counter('calls', 'Model calls, by route and outcome', this.#calls),
      counter('findings', 'Fallback findings, by kind and route', this.#findings),
      counter('questions', 'Clarifying questions, by disposition and outcome', this.#questions),
      counter('alerts', 'Alerts, by what became of them', this.#alerts),
      {
        name: 'fallback_alert.sessions',
        description: 'Sessions in memory',
        type: 'gauge',
        points: [{ labels: {}, value: trackedSessions }],
      },
    ];
  }
}
