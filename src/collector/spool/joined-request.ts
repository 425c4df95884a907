import { parseJson } from '../../common/text.ts';
import { toGzip, unpack } from '../compression.ts';
import type { Export } from '../exchange.ts';

/** Unzipped. A Collector behind the upstream may pass the request on by gRPC, where 4 MiB is the usual limit. */
export const MAX_JOINED_BYTES = 3 * 2 ** 20;
const JSON_LISTS = { traces: 'resourceSpans', metrics: 'resourceMetrics', logs: 'resourceLogs' };

/** Requests of one signal that follow each other, as one request that holds all their data in the same order. */
export class JoinedRequest {
  readonly #first: Export;
  /** Each request's list of resources. Empty until a second request is offered. */
  readonly #lists: Buffer[] = [];
  #bytes = 0;

  constructor(first: Export) {
    this.#first = first;
  }

  /** False, with nothing added, if `next` is in the other format, too large, or of an unusual shape. */
  add(next: Export): boolean {
    if (next.format !== this.#first.format) return false;
    return (this.#lists.length > 0 || this.#take(this.#first)) && this.#take(next);
  }

  /** A request that nothing was added to stays as it is, byte for byte. */
  toExport(): Export {
    if (this.#lists.length < 2) return this.#first;
    const { telemetry, format, gzip } = this.#first;
    // Protobuf messages that are written end to end read as one, with their lists joined.
    const body =
      format === 'protobuf'
        ? Buffer.concat(this.#lists)
        : Buffer.from(`{"${JSON_LISTS[telemetry]}":[${this.#lists.filter((list) => list.length > 0).join()}]}`);
    return { telemetry, format, gzip, body: gzip ? toGzip(body) : body };
  }

  #take(request: Export): boolean {
    const data = unzipped(request);
    if (!data || this.#bytes + data.length > MAX_JOINED_BYTES) return false;
    const list = request.format === 'protobuf' ? data : jsonList(data, JSON_LISTS[request.telemetry]);
    if (!list) return false;
    this.#lists.push(list);
    this.#bytes += data.length;
    return true;
  }
}

function unzipped({ gzip, body }: Export): Buffer | undefined {
  try {
    return gzip ? unpack(body, 'gzip', MAX_JOINED_BYTES) : body;
  } catch {
    return undefined;
  }
}

/** The text between the brackets, if the object has this list and nothing else. Printing it anew would round integers. */
function jsonList(data: Buffer, key: string): Buffer | undefined {
  const list = new RegExp(`^\\s*\\{\\s*"${key}"\\s*:\\s*\\[(.*)\\]\\s*\\}\\s*$`, 's').exec(data.toString())?.[1];
  return list !== undefined && parseJson(`[${list}]`) ? Buffer.from(list.trim()) : undefined;
}
