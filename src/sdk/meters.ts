import { type MeterProvider, metrics } from '@opentelemetry/api';
import { SCOPE_NAME } from '../common/names.ts';
import type { Metric } from '../model/metric.ts';

/** Publishes the engine's counts as observable instruments, which cost nothing until they are collected. */
export class Meters {
  readonly #read: () => Metric[];
  readonly #given: MeterProvider | undefined;
  #provider: MeterProvider | undefined;

  constructor(read: () => Metric[], given: MeterProvider | undefined) {
    this.#read = read;
    this.#given = given;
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
        for (const { name, points } of this.#read()) {
          const instrument = instruments.get(name);
          if (instrument) for (const { value, labels } of points) result.observe(instrument, value, labels);
        }
      },
      [...instruments.values()],
    );
  }
}
