import { ZeroStart } from '../engine/zero-start.ts';
import type { Metric } from '../model/metric.ts';
import { type Page, text } from './http.ts';

const PROMETHEUS_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

/** Sent by Prometheus, and by the agents that scrape as it does. */
const SCRAPE_HEADER = 'x-prometheus-scrape-timeout-seconds';

/** Answers `/metrics`. A scraper sees each new counter start at zero, and anyone else gets the counts as they are. */
export function metricsPage(read: () => Metric[]): Page {
  const zeroStart = new ZeroStart();
  return {
    get({ headers, socket }) {
      const scraper = `${socket.remoteAddress} ${headers['user-agent']}`;
      const metrics = SCRAPE_HEADER in headers ? zeroStart.read(read(), scraper) : read();
      return text(200, toPrometheus(metrics), PROMETHEUS_TYPE);
    },
  };
}

/** Prometheus's text format, with names translated as OpenTelemetry's own exporters do. */
export function toPrometheus(metrics: readonly Metric[]): string {
  const lines = metrics.flatMap(({ name: dotted, description, type, points }) => {
    const name = identifier(dotted) + (type === 'counter' ? '_total' : '');
    return [
      `# HELP ${name} ${escaped(description)}`,
      `# TYPE ${name} ${type}`,
      ...points.map(({ labels, value }) => `${name}${labelSet(labels)} ${value}`),
    ];
  });
  return `${lines.join('\n')}\n`;
}

function labelSet(labels: Readonly<Record<string, string>>): string {
  const pairs = Object.entries(labels).map(
    ([name, value]) => `${identifier(name)}="${escaped(value).replaceAll('"', '\\"')}"`,
  );
  return pairs.length > 0 ? `{${pairs.join()}}` : '';
}

function identifier(name: string): string {
  return name.replace(/\W/g, '_');
}

function escaped(words: string): string {
  return words.replaceAll('\\', '\\\\').replaceAll('\n', '\\n');
}
