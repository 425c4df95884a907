import type { Metric } from '../model/metric.ts';
import type { MarkerQueue } from './marker-queue.ts';
import type { Receiver } from './receiver.ts';
import type { Relay } from './relay.ts';
import type { SpoolFolder } from './spool/folder.ts';

const single = (value: number): Metric['points'] => [{ labels: {}, value }];

/** The server's own metrics, beside the engine's. */
export function serverMetrics(receiver: Receiver, relay: Relay, markers: MarkerQueue | undefined): Metric[] {
  return [
    {
      name: 'fallback_alert.serve.requests',
      description: 'Export requests, by the HTTP status of their answer or its gRPC equivalent.',
      type: 'counter',
      points: [...receiver.requests].map(([key, value]) => {
        const [transport = '', signal = '', status = ''] = key.split(' ');
        return { labels: { transport, signal, status }, value };
      }),
    },
    {
      name: 'fallback_alert.serve.spans',
      description: 'Spans received, retries included.',
      type: 'counter',
      points: single(relay.spans),
    },
    {
      name: 'fallback_alert.serve.in_flight_bytes',
      description: 'Memory held for requests that have no answer yet.',
      type: 'gauge',
      points: single(receiver.intake.bytes),
    },
    {
      name: 'fallback_alert.serve.markers',
      description: 'Marker spans handed to the upstream or the spool, or dropped.',
      type: 'counter',
      points: Object.entries(markers?.counts ?? {}).map(([result, value]) => ({ labels: { result }, value })),
    },
    {
      name: 'fallback_alert.serve.markers_queued',
      description: 'Marker spans waiting for the upstream.',
      type: 'gauge',
      points: single(markers?.size ?? 0),
    },
  ];
}

export function spoolMetrics(folder: SpoolFolder): Metric[] {
  return [
    {
      name: 'fallback_alert.serve.spool_requests',
      description: 'Requests on disk, waiting for the upstream.',
      type: 'gauge',
      points: single(folder.size),
    },
    {
      name: 'fallback_alert.serve.spool_set_aside',
      description: 'Those of them that the upstream refused, which wait for the next start.',
      type: 'gauge',
      points: single(folder.setAsideCount),
    },
    {
      name: 'fallback_alert.serve.spool_bytes',
      description: 'The room that the requests on disk take.',
      type: 'gauge',
      points: single(folder.bytes),
    },
    {
      name: 'fallback_alert.serve.spool_limit_bytes',
      description: 'The most room that they may take.',
      type: 'gauge',
      points: single(folder.maxBytes),
    },
    {
      name: 'fallback_alert.serve.spool_removed',
      description: 'Requests that have left the spool: sent, unreadable, or refused and then dropped for room.',
      type: 'counter',
      points: Object.entries(folder.removed).flatMap(([signal, results]) =>
        Object.entries(results).map(([result, value]) => ({ labels: { signal, result }, value })),
      ),
    },
  ];
}
