import { ownCopy } from '../common/span-text.ts';
import { printable } from '../common/text.ts';
import type { SpanView } from '../model/span.ts';
import { type LikelyKeys, likelyKeys } from './likely-keys.ts';
import { type SpanReader, UNCLAIMED } from './reader.ts';

/** The first spans are all looked at, and then one in `STRIDE`, a prime so as not to keep in step with an app's turns. */
const FIRST_SPANS = 2_000;
const STRIDE = 127;
/** So many spans with no call among them are worth a word. */
const MANY_SPANS = 5_000;
const RECENT_CALLS = 1_024;
const MAX_SUSPECTS = 20;
/** While spans still come, this many traces must agree: in one, the known call may just not have ended yet. */
const ENOUGH_TRACES = 3;

/** Spans of one scope that seem to be model calls. */
interface Suspect {
  readonly scope: string;
  readonly keys: LikelyKeys;
  readonly traceIds: string[];
  /** It has been told, or a known call shared a trace with it, so that it only wraps or repeats what is already seen. */
  settled: boolean;
}

/** How the reader of the lines gives a setting: `scan` takes flags. */
type SettingStyle = 'flag' | 'variable';

/** Notices model calls that no dialect knows, and a set-up in which none is seen. Its lines hold keys, and never values. */
export class BlindSpots {
  readonly #reader: SpanReader;
  readonly #style: SettingStyle;
  readonly #suspects = new Map<string, Suspect>();
  /** A ring, so that a call costs one write. */
  readonly #callTraces: string[] = [];
  #calls = 0;
  #others = 0;
  #unsettled = 0;
  #toldNoCalls = false;

  constructor(reader: SpanReader, style: SettingStyle = 'variable') {
    this.#reader = reader;
    this.#style = style;
  }

  /** For every span that is a model call or a clarifying question. */
  sawCall(traceId: string): void {
    this.#callTraces[this.#calls++ % RECENT_CALLS] = traceId;
    if (this.#unsettled === 0) return;
    for (const suspect of this.#suspects.values()) if (suspect.traceIds.includes(traceId)) this.#settle(suspect);
  }

  /** For every other span. Returns whether to pass this one to `inspect`. */
  countOther(): boolean {
    const count = ++this.#others;
    return count <= FIRST_SPANS || count % STRIDE === 0 || count === MANY_SPANS;
  }

  inspect(span: SpanView): void {
    const keys = likelyKeys(span);
    if (!keys) return;
    const { dialect, call } = this.#reader.read(span);
    if (call || dialect !== UNCLAIMED) return;
    const suspect = this.#suspectFor(ownCopy(printable(span.scope, 80)), keys);
    if (!suspect || suspect.settled) return;
    const { traceIds } = suspect;
    if (this.#callTraces.includes(span.traceId)) this.#settle(suspect);
    else if (traceIds.length < ENOUGH_TRACES && !traceIds.includes(span.traceId)) traceIds.push(span.traceId);
  }

  /**
   * What there is to say, each line once.
   * @param atEnd No more spans are expected for now, so one trace is enough.
   */
  takeLines(atEnd = false): string[] {
    const lines: string[] = [];
    for (const suspect of this.#suspects.values()) {
      if (suspect.settled || (!atEnd && suspect.traceIds.length < ENOUGH_TRACES)) continue;
      this.#settle(suspect);
      lines.push(this.#describe(suspect));
    }
    if (this.#calls > 0 || this.#toldNoCalls) return lines;
    // A line that names the keys says more than this one would.
    this.#toldNoCalls = lines.length > 0 || this.#others >= MANY_SPANS;
    if (!this.#toldNoCalls || lines.length > 0) return lines;
    return [
      `${MANY_SPANS.toLocaleString('en')} spans have passed, and none was a model call. If the app has asked a model ` +
        "by now, turn on its library's telemetry, and check that no sampler or filter drops those spans first.",
    ];
  }

  #suspectFor(scope: string, keys: LikelyKeys): Suspect | undefined {
    const id = `${scope}\n${keys.model}`;
    if (!this.#suspects.has(id) && this.#suspects.size < MAX_SUSPECTS) {
      this.#suspects.set(id, { scope, keys, traceIds: [], settled: false });
      this.#unsettled++;
    }
    return this.#suspects.get(id);
  }

  #settle(suspect: Suspect): void {
    if (!suspect.settled) this.#unsettled--;
    suspect.settled = true;
  }

  #describe({ scope, keys }: Suspect): string {
    const settings = Object.entries(keys)
      .filter(([, key]) => key !== undefined && !this.#reader.sessionKeys.includes(key))
      .map(([what, key]) =>
        this.#style === 'flag' ? `--${what}-keys ${key}` : `FALLBACK_ALERT_${what.toUpperCase()}_KEYS=${key}`,
      );
    const whose = scope === '' ? 'Some spans' : `Spans of the scope "${scope}"`;
    return printable(
      `${whose} look like model calls, but no dialect knows them, so their fallbacks are missed. Try ${settings.join(' ')}`,
      600,
    );
  }
}
