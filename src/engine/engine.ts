import { createChannels } from '../channels/index.ts';
import { messageOf } from '../common/text.ts';
import { within } from '../common/within.ts';
import type { Config } from '../config/resolve.ts';
import { Detector, type DetectorParts } from '../detect/detector.ts';
import type { Sink } from '../detect/report.ts';
import { SpanReader } from '../dialects/reader.ts';
import type { Finding } from '../model/finding.ts';
import type { Metric } from '../model/metric.ts';
import type { SpanRef } from '../model/span.ts';
import type { State } from '../model/state.ts';
import { Alerter } from '../notify/alerter.ts';
import { createState } from '../store/index.ts';
import { memoryState } from '../store/memory.ts';
import { Tally } from './tally.ts';

const TICK_MS = 250;

/** What differs between the three ways in. */
export interface WayIn extends Pick<DetectorParts, 'quickWaitMs' | 'inFlight'>, Pick<Sink, 'annotate'> {
  /** For saved traces. With a clock of its own, the way in calls `tick` itself. */
  readonly now?: () => number;
  readonly signals?: Pick<Sink, 'outcome' | 'signal'>;
  readonly onCall?: Sink['call'];
  readonly onFinding?: Sink['finding'];
}

/** Wires detection to alerting, state and metrics. Every way in is built on this. */
export class Engine {
  readonly reader: SpanReader;
  readonly detector: Detector;
  readonly #config: Config;
  readonly #way: WayIn;
  readonly #state: State;
  readonly #alerter: Alerter;
  readonly #tally = new Tally();
  #timer: NodeJS.Timeout | undefined;
  #stopping: Promise<void> | undefined;

  constructor(config: Config, way: WayIn) {
    const { log } = config;
    for (const problem of config.problems) log.warn(problem);
    this.#config = config;
    this.#way = way;
    this.#state = createState(config, log);
    const tally = this.#tally;
    const alerter = new Alerter({
      settings: config,
      channels: createChannels(config, log),
      state: this.#state,
      log,
      count: (result, count) => tally.alert(result, count),
    });
    this.#alerter = alerter;
    this.reader = new SpanReader(config, log);
    this.detector = new Detector({
      settings: config,
      state: this.#state,
      localState: memoryState,
      log,
      now: way.now ?? (() => Date.now()),
      quickWaitMs: way.quickWaitMs,
      inFlight: way.inFlight,
      siblingScopes: this.reader.siblingScopes,
      sink: {
        annotate: way.annotate,
        outcome(call) {
          alerter.outcome(call);
          way.signals?.outcome(call);
        },
        forgotten: (sessionKey) => alerter.forgotten(sessionKey),
        signal(signal) {
          alerter.signal(signal);
          way.signals?.signal(signal);
        },
        finding: (finding, span) => this.#onFinding(finding, span),
        call(call) {
          tally.call(call);
          way.onCall?.(call);
        },
      },
    });
  }

  get stopped(): boolean {
    return this.#stopping !== undefined;
  }

  metrics(): Metric[] {
    return this.#tally.metrics(this.detector.trackedSessions);
  }

  /** Call after giving the detector spans. The clock runs only while something waits on it. */
  keepTime(): void {
    if (this.#timer || !this.detector.busy || this.stopped || this.#way.now) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      this.#guard(() => this.detector.tick());
      this.keepTime();
    }, TICK_MS).unref();
  }

  /** Whatever goes wrong in here, the spans must pass and the app must go on. */
  failed(error: unknown): void {
    this.#config.log.warnOnce(
      'internal',
      `Skipped a span after an internal error, which is a bug: ${messageOf(error)}`,
    );
  }

  /** Sends what is due. It ends no turn, since other requests may be mid-retry. */
  async flush(): Promise<void> {
    if (this.#stopping) return this.#stopping;
    this.#guard(() => {
      this.detector.tick();
      this.detector.hurry();
    });
    await this.#drain((leftMs) => this.#alerter.flush(leftMs));
  }

  shutdown(): Promise<void> {
    this.#stopping ??= this.#stop();
    return this.#stopping;
  }

  async #stop(): Promise<void> {
    clearTimeout(this.#timer);
    // Before any await: the SDK shuts its processors down together, and markers must reach the exporter's first.
    this.#guard(() => this.detector.finish());
    await this.#drain((leftMs) => this.#alerter.shutdown(leftMs));
    await this.#state.close();
  }

  async #drain(send: (leftMs: number) => Promise<void>): Promise<void> {
    const { flushTimeoutMs } = this.#config;
    const deadlineMs = Date.now() + flushTimeoutMs;
    if (this.#state.shared) await within(flushTimeoutMs / 2, this.#state.settled());
    await send(Math.max(deadlineMs - Date.now(), 1));
  }

  #onFinding(finding: Finding, span: SpanRef): void {
    const { onFinding, log } = this.#config;
    this.#tally.finding(finding);
    this.#way.onFinding?.(finding, span);
    if (!onFinding) return;
    const complain = (error: unknown): void => log.warnOnce('onFinding', `onFinding threw: ${messageOf(error)}`);
    try {
      // A copy, so that the callback cannot change the alert.
      Promise.resolve(onFinding(structuredClone(finding))).catch(complain);
    } catch (error) {
      complain(error);
    }
  }

  #guard(work: () => void): void {
    try {
      work();
    } catch (error) {
      this.failed(error);
    }
  }
}
