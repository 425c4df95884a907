import { parseRetryAfter } from '../channels/http.ts';
import { backoffMs } from '../common/backoff.ts';
import type { Format } from '../otlp/common.ts';

export const MAX_REQUEST_BYTES = 64 * 2 ** 20;
const LONGEST_RETRY_AFTER_MS = 300_000;

export const CONTENT_TYPES: Readonly<Record<Format, string>> = {
  protobuf: 'application/x-protobuf',
  json: 'application/json',
};

export type Telemetry = 'traces' | 'metrics' | 'logs';

/** One export request as it came, whichever transport brought it. */
export interface Received extends Omit<Export, 'gzip'> {
  readonly compression: string;
}

/** One export request as it goes on. Gzip is the only compression that every OTLP server must take. */
export interface Export {
  readonly telemetry: Telemetry;
  readonly format: Format;
  readonly gzip: boolean;
  readonly body: Buffer;
}

/** Where requests go once the stage has read them. */
export interface Forwarder {
  /**
   * Resolves to the response's body, in the request's format, once the client may let go of the request.
   *
   * @throws Refusal
   */
  send(request: Export): Promise<Buffer>;
}

/** Why a request was not accepted, in HTTP's terms. The message goes to the client. */
export class Refusal extends Error {
  readonly status: number;
  /** As the header has it: seconds, or a date. */
  readonly retryAfter: string | undefined;

  constructor(status: number, message: string, retryAfter?: string) {
    super(message);
    this.status = status;
    this.retryAfter = retryAfter;
  }

  get retryable(): boolean {
    return [429, 502, 503, 504].includes(this.status);
  }

  get retryAfterSeconds(): number | undefined {
    return this.retryAfter === undefined ? undefined : parseRetryAfter(this.retryAfter);
  }

  /** How long to wait before trying again, after this many failures in a row. The upstream may ask for longer. */
  waitMs(failures: number, firstMs: number, longestMs: number): number {
    const askedMs = Math.min((this.retryAfterSeconds ?? 0) * 1000, LONGEST_RETRY_AFTER_MS);
    return Math.max(backoffMs(failures, firstMs, longestMs), askedMs);
  }

  /** A 429 becomes UNAVAILABLE too, since not every client retries RESOURCE_EXHAUSTED. */
  get grpcCode(): number {
    return this.retryable ? GRPC_UNAVAILABLE : (GRPC_CODES.get(this.status) ?? GRPC_UNKNOWN);
  }
}

/** A failure to forward, which has been logged already. Its message may quote the spans, so it is not for the log. */
export class UpstreamRefusal extends Refusal {}

const GRPC_UNKNOWN = 2;
const GRPC_UNAVAILABLE = 14;
const GRPC_CODES = new Map([
  [400, 3], // INVALID_ARGUMENT
  [401, 16], // UNAUTHENTICATED
  [403, 7], // PERMISSION_DENIED
  [404, 12], // UNIMPLEMENTED
  [405, 12],
  [413, 8], // RESOURCE_EXHAUSTED, which is final when it names no delay
  [415, 12],
  [500, 13], // INTERNAL
]);

export function tooLarge(what: string): Refusal {
  return new Refusal(413, `The request holds ${what}. Send smaller batches.`);
}

export function formatOf(contentType: unknown): Format | undefined {
  const type = String(contentType).split(';')[0]?.trim().toLowerCase();
  if (type === CONTENT_TYPES.json) return 'json';
  return type === CONTENT_TYPES.protobuf || type === 'application/protobuf' ? 'protobuf' : undefined;
}

/** A response that tells of full success. */
export function emptyResponse(format: Format): Buffer {
  return Buffer.from(format === 'json' ? '{}' : '');
}
