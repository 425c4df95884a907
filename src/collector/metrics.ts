import type { Metric } from '../model/metric.ts';
import type { MarkerQueue } from './marker-queue.ts';
import type { Receiver } from './receiver.ts';
import type { Relay } from './relay.ts';
import type { SpoolFolder } from './spool/folder.ts';

const PREFIX = 'fallback_alert.serve.';

/** The server's own metrics, beside the engine's. */
export function serverMetrics(receiver: Receiver, relay: Relay, markers: MarkerQueue | undefined): Metric[] {
  const requests = [...receiver.requests].map(([key, value]) => {
    const [transport = '', signal = '', status = ''] = key.split(' ');
    return { labels: { transport, signal, status }, value };
  });
  const results = Object.entries(markers?.counts ?? {}).map(([result, value]) => ({ labels: { result }, value }));
  return [
    counter('requests', 'Export requests, by the HTTP status of their answer or its gRPC equivalent.', requests),
    counter('spans', 'Spans received, retries included.', [{ labels: {}, value: relay.spans }]),
    gauge('in_flight_bytes', 'Memory held for requests that have no answer yet.', receiver.intake.bytes),
    counter('markers', 'Marker spans handed to the upstream or the spool, or dropped.', results),
    gauge('markers_queued', 'Marker spans waiting for the upstream.', markers?.size ?? 0),
  ];
}

export function spoolMetrics({ size, setAsideCount, bytes, maxBytes, removed }: SpoolFolder): Metric[] {
  return [
    gauge('spool_requests', 'Requests on disk, waiting for the upstream.', size),
    gauge('spool_set_aside', 'Those of them that the upstream refused, which wait for the next start.', setAsideCount),
    gauge('spool_bytes', 'The room that the requests on disk take.', bytes),
    gauge('spool_limit_bytes', 'The most room that they may take.', maxBytes),
    counter(
      'spool_removed',
      'Requests that have left the spool: sent, unreadable, or refused and then dropped for room.',
      Object.entries(removed).flatMap(([signal, results]) =>
        Object.entries(results).map(([result, value]) => ({ labels: { signal, result }, value })),
      ),
    ),
  ];
}

function counter(name: string, description: string, points: Metric['points']): Metric {
  return { name: PREFIX + name, description, type: 'counter', points };
}

function gauge(name: string, description: string, value: number): Metric {
  return { name: PREFIX + name, description, type: 'gauge', points: [{ labels: {}, value }] };
}
