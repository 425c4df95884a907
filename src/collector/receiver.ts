import { createHash, timingSafeEqual } from 'node:crypto';
import type { Readable } from 'node:stream';
import { messageOf } from '../common/text.ts';
import type { Log } from '../model/log.ts';
import { type Received, Refusal, type Telemetry, UpstreamRefusal } from './exchange.ts';
import { Intake } from './intake.ts';
import type { Relay } from './relay.ts';

/** An export request whose body is still to come. */
export interface Arrival {
  readonly transport: 'http' | 'grpc';
  readonly telemetry: Telemetry;
  readonly authorization: string | undefined;
  readonly stream: Readable;
  /** Bytes that the transport adds to the request proper. */
  readonly framing: number;
  /** Checks the headers, and returns what makes a request of the body. Either step may throw a `Refusal`. */
  open(): (body: Buffer) => Received;
}

/** What HTTP and gRPC share: who may send, how much, and the count of how it went. */
export class Receiver {
  /** Set at shutdown. */
  draining = false;
  readonly intake = new Intake();
  /** By transport, telemetry and HTTP status, joined with spaces. */
  readonly requests = new Map<string, number>();
  readonly #relay: Relay;
  readonly #token: Buffer | undefined;
  readonly #log: Log;

  constructor(relay: Relay, token: string | undefined, log: Log) {
    this.#relay = relay;
    this.#token = token === undefined ? undefined : digest(token);
    this.#log = log;
  }

  /** `undefined` when the caller may go on. */
  authorize(header: string | undefined): Refusal | undefined {
    if (!this.#token) return undefined;
    const given = /^bearer +(.*)$/i.exec(header ?? '')?.[1] ?? '';
    if (timingSafeEqual(digest(given), this.#token)) return undefined;
    return new Refusal(401, 'The bearer token is missing or wrong.');
  }

  /** Resolves to the response's body, or to why there is none. It never rejects. */
  async receive(arrival: Arrival): Promise<Buffer | Refusal> {
    const outcome = this.authorize(arrival.authorization) ?? (await this.#relayed(arrival));
    const refused = outcome instanceof Refusal;
    const key = `${arrival.transport} ${arrival.telemetry} ${refused ? outcome.status : 200}`;
    this.requests.set(key, (this.requests.get(key) ?? 0) + 1);
    if (refused && !(outcome instanceof UpstreamRefusal)) {
      this.#log.warnOnce(key, `Refused ${arrival.telemetry}. ${outcome.message}`);
    }
    return outcome;
  }

  /** For a request that is no export at all. Its sender's own log may never say why its spans go missing. */
  turnAway(refusal: Refusal): Refusal {
    this.#log.warnOnce('turned away', `Refused a request. ${refusal.message}`);
    return refusal;
  }

  async #relayed({ stream, framing, open }: Arrival): Promise<Buffer | Refusal> {
    try {
      const toRequest = open();
      return await this.intake.take(stream, framing, (body) => this.#relay.export(toRequest(body)));
    } catch (error) {
      // As 503, a fault of ours costs the client no data.
      return error instanceof Refusal ? error : new Refusal(503, `Internal error: ${messageOf(error)}`);
    }
  }
}

/** Equal lengths, for a comparison in constant time. */
function digest(token: string): Buffer {
  return createHash('sha256').update(token).digest();
}
