import { type MeterProvider, metrics } from '@opentelemetry/api';
import { SCOPE_NAME } from '../common/names.ts';
import { ZeroStart } from '../engine/zero-start.ts';
import type { Metric } from '../model/metric.ts';

/** Publishes the engine's counts as observable instruments, which cost nothing until they are collected. */
export class Meters {
  readonly #read: () => Metric[];
  readonly #given: MeterProvider | undefined;
  readonly #zeroStart = new ZeroStart();
  #provider: MeterProvider | undefined;
  /** A count is held back only where another collection is likely to follow, which the first one does not show. */
  #mayHold = false;

  constructor(read: () => Metric[], given: MeterProvider | undefined) {
    this.#read = read;
    this.#given = given;
    // An app sets its providers up in one go. Connecting right after lets a reader see zeros before the first call.
    Promise.resolve()
      .then(() => this.connect())
      .catch(() => {});
  }

  /** The app is flushing or stopping, so the next collection may be the last, and must hold nothing back. */
  release(): void {
    this.#mayHold = false;
  }

  /** The global provider is usually set after the processor is made, and the API has no stand-in that catches up. */
  connect(): void {
    const provider = this.#given ?? metrics.getMeterProvider();
    if (provider === this.#provider) return;
    this.#provider = provider;
    const meter = provider.getMeter(SCOPE_NAME);
    const instruments = new Map(
      this.#read().map(({ name, type, description }) => [
        name,
        type === 'counter'
          ? meter.createObservableCounter(name, { description })
          : meter.createObservableGauge(name, { description }),
      ]),
    );
    meter.addBatchObservableCallback(
      (result) => {
        for (const { name, points } of this.#collect()) {
          const instrument = instruments.get(name);
          if (instrument) for (const { value, labels } of points) result.observe(instrument, value, labels);
        }
      },
      [...instruments.values()],
    );
  }

  #collect(): Metric[] {
    const collected = this.#zeroStart.read(this.#read(), 'the SDK', this.#mayHold);
    this.#mayHold = true;
    return collected;
  }
}
