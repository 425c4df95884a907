import { Assembler, type AssemblerParts } from '../assemble/assembler.ts';
import type { Call } from '../assemble/call.ts';
import { AlertmanagerFeed } from '../channels/alertmanager/index.ts';
import { createChannels } from '../channels/index.ts';
import { ClarifyJudge } from '../clarify/judge.ts';
import { reportClarify } from '../clarify/reporter.ts';
import { detached } from '../common/detached.ts';
import { messageOf } from '../common/text.ts';
import { within } from '../common/within.ts';
import type { Config } from '../config/resolve.ts';
import { BlindSpots } from '../dialects/blind-spots.ts';
import { SpanReader } from '../dialects/reader.ts';
import { Lanes } from '../lanes/lanes.ts';
import { Requests } from '../lanes/requests.ts';
import type { Finding } from '../model/finding.ts';
import type { Metric } from '../model/metric.ts';
import type { Request } from '../model/request.ts';
import type { CountAlert } from '../model/settings.ts';
import type { Signal, Sink } from '../model/signal.ts';
import type { SpanRef } from '../model/span.ts';
import type { State } from '../model/state.ts';
import type { Status } from '../model/status.ts';
import { Alerter } from '../notify/alerter.ts';
import { audienceOf } from '../notify/audience.ts';
import { incidentStateOf } from '../notify/states.ts';
import { Journal } from '../status/journal.ts';
import { createState } from '../store/index.ts';
import { createMemoryState } from '../store/memory.ts';
import { atExit } from './at-exit.ts';
import { Tally } from './tally.ts';

const TICK_MS = 250;
/** The traces and turns that one tick deals with. When many come due together, the app's own work runs in between. */
const PER_TICK = 50;
const BUSY_TICK_MS = 10;
const NOWHERE =
  'A finding was made, but no alert can be sent: no destination is set. Set FALLBACK_ALERT_TELEGRAM_BOT_TOKEN and ' +
  'FALLBACK_ALERT_TELEGRAM_CHAT_ID, or another destination. `fallback-alert test` checks them.';

/** What differs between the three ways in. */
export interface WayIn extends Pick<AssemblerParts, 'inFlight' | 'setClock'>, Pick<Sink, 'annotate'> {
  /** For saved traces. With a clock of its own, the way in calls `tick` itself. */
  readonly now?: () => number;
  /** Takes the place of alerting. */
  readonly signals?: Pick<Alerter, 'request' | 'signal'>;
  readonly onCall?: (call: Call) => void;
  readonly onFinding?: Sink['finding'];
}

/** Wires the steps together: dialects, assembler, lanes, alerts, state and metrics. Every way in is built on this. */
export class Engine {
  readonly reader: SpanReader;
  readonly assembler: Assembler;
  readonly blindSpots: BlindSpots;
  readonly #config: Config;
  readonly #way: WayIn;
  readonly #state: State;
  readonly #lanes: Lanes;
  readonly #requests: Requests;
  readonly #alerter: Alerter;
  readonly #alertmanager: AlertmanagerFeed | undefined;
  readonly #journal: Journal;
  readonly #tally = new Tally();
  readonly #exitWork = (): void => this.#atExit();
  #warnOfNowhere: boolean;
  #timer: NodeJS.Timeout | undefined;
  #stopping: Promise<void> | undefined;

  constructor(config: Config, way: WayIn) {
    const { log } = config;
    const { now = () => Date.now() } = way;
    for (const line of [...config.problems, ...config.warnings]) log.warn(line);
    this.#config = config;
    this.#way = way;
    const localState = createMemoryState(now);
    const state = way.now ? localState : createState(config, log);
    this.#state = state;
    const channels = createChannels(config, log);
    const tally = this.#tally;
    const count: CountAlert = (result, times) => tally.alert(result, times);
    const audience = audienceOf(channels, config.alertmanagerUrls);
    const alerter = new Alerter({
      settings: config,
      audience,
      state,
      log,
      count,
      changed: () => this.#alertmanager?.lookSoon(),
      decided: (signal, told, why) => {
        log.debug?.(decisionLine(signal, told, why));
        this.#journal.decided(signal, told, why);
      },
    });
    this.#alerter = alerter;
    const open = () => alerter.board.open().map((record) => incidentStateOf(record, Date.now(), config.jaegerUrl));
    if (config.alertmanagerUrls.length > 0)
      this.#alertmanager = new AlertmanagerFeed(config, open, count, (name, sent) => this.#journal.posted(name, sent));
    const alertmanagers = this.#alertmanager?.names ?? [];
    this.#journal = new Journal({ state, audience, alerter, alertmanagers, jaegerUrl: config.jaegerUrl });
    if (!way.now) log.follow((warning) => this.#journal.warned(warning));
    const hasDestination = channels.length > 0 || this.#alertmanager !== undefined;
    this.#warnOfNowhere = !hasDestination && !config.onFinding && !way.onFinding;

    const { signals = alerter } = way;
    const onRequest = (request: Request): void => {
      tally.request(request);
      signals.request(request);
    };
    this.#requests = new Requests(onRequest, now, state.shared);
    const sink = this.#createSink();
    const lanes = new Lanes({ settings: config, state, localState, sink, log, now, onCall: way.onCall });
    const clarify = new ClarifyJudge();
    this.#lanes = lanes;
    this.reader = new SpanReader(config, log);
    this.blindSpots = new BlindSpots(this.reader, way.now ? 'flag' : 'variable');
    this.assembler = new Assembler({
      ...way,
      now,
      sink: lanes,
      onRecognized: (traceId) => this.blindSpots.sawCall(traceId),
      siblingScopes: this.reader.siblingScopes,
      onClarify(span, where) {
        const verdict = clarify.see(span);
        if (verdict) reportClarify(sink, verdict, where);
      },
    });
    if (hasDestination || config.stateDir !== undefined) atExit(this.#exitWork);
  }

  get stopped(): boolean {
    return this.#stopping !== undefined;
  }

  metrics(): Metric[] {
    return this.#tally.metrics(this.#lanes.tracked, this.#alerter.board.open());
  }

  status(): Status {
    if (!this.stopped) this.#guard(() => this.#alerter.sync());
    return this.#journal.status();
  }

  /** The status, once Redis has been read again and the price list is there. */
  async freshStatus(): Promise<Status> {
    this.#guard(() => this.#alerter.sync());
    await this.#journal.refresh();
    return this.status();
  }

  /** Call after giving the assembler spans. The clock runs only while something waits on it. */
  keepTime(delayMs = TICK_MS): void {
    if (this.#timer || !(this.assembler.busy || this.#requests.busy) || this.stopped || this.#way.now) return;
    const tick = (): void => {
      this.#timer = undefined;
      const isMoreDue = this.#guard(() => this.tick(PER_TICK));
      this.keepTime(isMoreDue ? BUSY_TICK_MS : TICK_MS);
    };
    this.#timer = detached(() => setTimeout(tick, delayMs).unref());
  }

  /** Does what has come due, for at most `limit` traces, turns and requests. Returns whether more is due. */
  tick(limit?: number): boolean {
    return this.assembler.tick(limit) || this.#requests.tick(limit);
  }

  /** No more spans will come. */
  finish(): void {
    this.assembler.finish();
  }

  /** Takes a call that is still open, as if it had timed out now. Returns whether it needs no further look. */
  hung(call: Call): boolean {
    return this.stopped || this.#requests.hung(this.#lanes.suppose(call));
  }

  /** With `atEnd`, no more spans are expected for now, so less evidence will do. */
  warnIfBlind(atEnd = false): void {
    for (const line of this.blindSpots.takeLines(atEnd)) this.#config.log.warn(line);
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
      this.tick();
      this.assembler.hurry();
    });
    this.warnIfBlind(true);
    await this.#drain((leftMs) => Promise.all([this.#alerter.flush(leftMs), this.#alertmanager?.flush(leftMs)]));
  }

  shutdown(): Promise<void> {
    this.#stopping ??= this.#stop();
    return this.#stopping;
  }

  async #stop(): Promise<void> {
    clearTimeout(this.#timer);
    // Before any await: the SDK shuts its processors down together, and markers must reach the exporter's first.
    this.#guard(() => this.finish());
    this.warnIfBlind(true);
    await this.#drain((leftMs) => Promise.all([this.#alerter.shutdown(leftMs), this.#alertmanager?.shutdown(leftMs)]));
    await this.#state.close();
  }

  async #drain(send: (leftMs: number) => Promise<unknown>): Promise<void> {
    const { flushTimeoutMs } = this.#config;
    const deadlineMs = Date.now() + flushTimeoutMs;
    const leftMs = (): number => Math.max(deadlineMs - Date.now(), 1);
    await within(flushTimeoutMs / 2, this.#state.settled());
    await send(leftMs());
    if (this.#journal.save()) await within(leftMs(), this.#state.settled());
  }

  /** Nothing can be sent any more, so what waits is stored for the next start, or its loss is told. */
  #atExit(): void {
    if (!this.stopped) this.#guard(() => this.finish());
    if (!this.stopped) this.#guard(() => this.#alerter.sync());
    if (!this.stopped && !this.#state.shared) this.#journal.save();
    const { unsent } = this.#alerter;
    if (this.#state.saveAtExit() || unsent === 0) return;
    this.#config.log.warn(
      `The process exited, and ${unsent === 1 ? '1 waiting alert was' : `${unsent} waiting alerts were`} lost. ` +
        'Await shutdown() before exiting, or set FALLBACK_ALERT_STATE_DIR to keep alerts for the next start.',
    );
  }

  #createSink(): Sink {
    const { annotate, signals = this.#alerter } = this.#way;
    return {
      annotate,
      finding: (finding, span) => this.#onFinding(finding, span),
      turnEnded: (turn) => this.#requests.turnEnded(turn),
      outcome: (call) => {
        this.#tally.outcome(call);
        this.#requests.outcome(call);
      },
      signal: (signal) => {
        if (signal.type !== 'clarify') this.#requests.signal(signal);
        if (signal.type === 'found') this.#tally.finding(signal);
        signals.signal(signal);
        this.#alertmanager?.signal(signal);
      },
    };
  }

  #onFinding(finding: Finding, span: SpanRef): void {
    const { onFinding, log } = this.#config;
    this.#tally.question(finding);
    this.#way.onFinding?.(finding, span);
    if (this.#warnOfNowhere && wouldAlert(finding, this.#config)) {
      this.#warnOfNowhere = false;
      log.warn(NOWHERE);
    }
    if (!onFinding) return;
    const complain = (error: unknown): void => log.warnOnce('onFinding', `onFinding threw: ${messageOf(error)}`);
    try {
      // A copy, so that the callback cannot change the alert.
      Promise.resolve(onFinding(structuredClone(finding))).catch(complain);
    } catch (error) {
      complain(error);
    }
  }

  #guard<T>(work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      this.failed(error);
      return undefined;
    }
  }
}

function decisionLine({ type, finding }: Signal, told: boolean, why: string): string {
  const what = `${type === 'still' ? 'still after ' : ''}${finding.kind} in ${finding.service}, span ${finding.spanId}`;
  return `${what}: ${told ? 'alerts' : 'no alert'}, as ${why}`;
}

/** A question that was simply asked and answered is a finding too, and nobody misses its alert. */
function wouldAlert(finding: Finding, { alertOn }: Config): boolean {
  return (
    alertOn.has(finding.kind) && (finding.kind !== 'clarify' || finding.outcome === 'undelivered' || !!finding.fallback)
  );
}
