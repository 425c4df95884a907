import { expect, it, onTestFinished, vi } from 'vitest';
import { metricsPage, toPrometheus } from '../../src/collector/prometheus.ts';

it('keeps a label value within its quotes and its line', () => {
  const points = [{ labels: { 'to.model': 'a"} 9\nb\\' }, value: 2 }];
  expect(toPrometheus([{ name: 'a.b', description: 'Things.', type: 'counter', points }])).toBe(
    '# HELP a_b_total Things.\n# TYPE a_b_total counter\na_b_total{to_model="a\\"} 9\\nb\\\\"} 2\n',
  );
});

/** A page with one gauge, and one counter that exists once `burst` is called. Reads give the counter's value. */
function startPage() {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const points = [];
  const page = metricsPage(() => ['counter', 'gauge'].map((type) => ({ name: type, description: '', type, points })));
  const get = (headers, remoteAddress) => page.get({ headers, socket: { remoteAddress } }).body;
  const countIn = (text) => /^counter_total (\d+)$/m.exec(text)?.[1];
  const scrapePage = (from = '127.0.0.1') => get({ 'x-prometheus-scrape-timeout-seconds': '10' }, from);
  return {
    burst: () => points.push({ labels: {}, value: 5 }),
    scrapePage,
    scrape: (from) => countIn(scrapePage(from)),
    curl: () => countIn(get({}, '127.0.0.1')),
  };
}

it('shows a scraper a new counter at zero first, and a person its count at once', () => {
  const { burst, scrape, curl } = startPage();
  burst();
  expect([curl(), scrape(), curl(), scrape(), scrape()]).toEqual(['5', '0', '5', '5', '5']);
});

it('never holds a gauge back', () => {
  const { burst, scrapePage } = startPage();
  burst();
  expect(scrapePage()).toContain('\ngauge 5\n');
});

it('shows the zero to both servers of a pair, and never to one that comes later', () => {
  const { burst, scrape } = startPage();
  burst();
  const servers = ['127.0.0.2', '127.0.0.3', '127.0.0.2', '127.0.0.3', '127.0.0.4'];
  expect(servers.map(scrape)).toEqual(['0', '0', '5', '5', '5']);
});

it('stops waiting for a scraper that does not come back', () => {
  const { burst, scrape } = startPage();
  burst();
  scrape('127.0.0.2');
  vi.advanceTimersByTime(120_000);
  expect(scrape('127.0.0.3')).toBe('5');
});

it('does not pass old counts off as new to a scraper that was set up late', () => {
  const { burst, scrape } = startPage();
  burst();
  vi.advanceTimersByTime(3_600_000);
  expect(scrape()).toBe('5');
});
