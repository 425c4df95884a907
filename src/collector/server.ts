import { within } from '../common/within.ts';
import type { Stage } from '../engine/stage.ts';
import type { Log } from '../model/log.ts';
import type { Marker } from '../model/span.ts';
import type { Address } from './address.ts';
import { listenGrpc } from './grpc.ts';
import { listenHttp, type Page, text } from './http.ts';
import type { Listener } from './listener.ts';
import { MarkerQueue } from './marker-queue.ts';
import { serverMetrics, spoolMetrics } from './metrics.ts';
import { metricsPage } from './prometheus.ts';
import { Receiver } from './receiver.ts';
import { Relay } from './relay.ts';
import type { ServeSettings } from './settings.ts';
import { Spool, warnOfStranded } from './spool/spool.ts';
import { statusPages } from './status.ts';
import { Upstream } from './upstream.ts';

/** With the engine's ten seconds, these fit in the thirty that Kubernetes gives by default. */
const DRAIN_MS = 10_000;
const LAST_SENDS_MS = 5_000;

export interface Server {
  /** With the real ports, where port 0 was asked for. */
  readonly http: Address;
  readonly grpc: Address | undefined;
  /** Where requests wait while the upstream is down, if they can. */
  readonly spoolPath: string | undefined;
  /** Finishes the requests in flight, then sends the last alerts and markers. Safe to call twice. */
  close(): Promise<void>;
}

export async function startServer(
  settings: ServeSettings,
  createStage: (onMarker: (marker: Marker) => void) => Stage,
  log: Log,
): Promise<Server> {
  const upstream = settings.forward && new Upstream(settings.forward, log);
  const { stateDir, spoolMaxBytes } = settings;
  const spool = upstream && stateDir ? await Spool.open(stateDir, spoolMaxBytes, upstream, log) : undefined;
  if (!upstream && stateDir) await warnOfStranded(stateDir, log);
  const forwarder = spool ?? upstream;
  const markers = forwarder && new MarkerQueue(forwarder, log);
  const stage = createStage((marker) => markers?.add(marker));
  const relay = new Relay(stage, forwarder, log);
  const receiver = new Receiver(relay, settings.token, log);
  const listeners: Listener[] = [];
  let closing: Promise<void> | undefined;

  async function close(): Promise<void> {
    receiver.draining = true;
    // A request that is cut off here was never acknowledged, so its client sends it again.
    await Promise.all(listeners.map((listener) => listener.close(DRAIN_MS)));
    await stage.shutdown();
    const lastMarkers = markers?.close() ?? Promise.resolve();
    await within(
      LAST_SENDS_MS,
      lastMarkers.then(() => spool?.paused()),
    );
    upstream?.close();
    await lastMarkers;
    await spool?.close();
  }

  try {
    const metrics = () => [
      ...stage.metrics(),
      ...serverMetrics(receiver, relay, markers),
      ...(spool ? spoolMetrics(spool.folder) : []),
    ];
    const pages = new Map<string, Page>([
      ['/healthz', { public: true, get: () => (receiver.draining ? text(503, 'draining\n') : text(200, 'ok\n')) }],
      ['/metrics', metricsPage(metrics)],
      ...statusPages(() => stage.status()),
    ]);
    const http = await listenHttp(settings, receiver, pages);
    listeners.push(http);
    const grpc = settings.grpcListen && (await listenGrpc(settings.grpcListen, settings.tls, receiver));
    if (grpc) listeners.push(grpc);
    return {
      http: http.address,
      grpc: grpc?.address,
      spoolPath: spool?.usable ? spool.folder.path : undefined,
      close: () => (closing ??= close()),
    };
  } catch (error) {
    await close();
    throw error;
  }
}
