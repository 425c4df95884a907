import { parseJson } from '../../common/text.ts';
import { toGzip, unpack } from '../compression.ts';
import type { Export } from '../exchange.ts';

/** Unzipped. A Collector behind the upstream may pass the request on by gRPC, where 4 MiB is the usual limit. */
export const MAX_JOINED_BYTES = 3 * 2 ** 20;
const JSON_LISTS = { traces: 'resourceSpans', metrics: 'resourceMetrics', logs: 'resourceLogs' };

/**
 * One request that holds the data of `first` and of the requests that follow it, in the same order, and how many it
 * holds. It ends before one that is missing, in the other format, too large, or of an unusual shape. A request that
 * nothing was joined to stays as it is, byte for byte.
 */
export function joinRequests(first: Export, followers: readonly (Export | undefined)[]): [Export, count: number] {
  if (followers.length === 0) return [first, 1];
  const { telemetry, format, gzip } = first;
  /** Each request's list of resources. */
  const lists: Buffer[] = [];
  let bytes = 0;
  for (const request of [first, ...followers]) {
    const data = request?.format === format && unzipped(request);
    if (!data || bytes + data.length > MAX_JOINED_BYTES) break;
    const list = format === 'protobuf' ? data : jsonList(data, JSON_LISTS[telemetry]);
    if (!list) break;
    lists.push(list);
    bytes += data.length;
  }
  if (lists.length < 2) return [first, 1];
  // Protobuf messages that are written end to end read as one, with their lists joined.
  const body =
    format === 'protobuf'
      ? Buffer.concat(lists)
      : Buffer.from(`{"${JSON_LISTS[telemetry]}":[${lists.filter((list) => list.length > 0).join()}]}`);
  return [{ telemetry, format, gzip, body: gzip ? toGzip(body) : body }, lists.length];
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
