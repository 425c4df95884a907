import { BinaryWriter } from '@bufbuild/protobuf/wire';
import { isRecord, parseJson } from '../common/text.ts';
import type { Format } from './common.ts';
import { ANY, DURATION, RETRY_INFO, RPC_STATUS } from './fields.ts';
import { Wire } from './wire.ts';

/** `google.rpc.Status`, which is how OTLP tells of an error. */
export interface RpcStatus {
  readonly code: number;
  readonly message: string;
  readonly retryAfterSeconds?: number;
}

export function encodeStatus({ code, message, retryAfterSeconds }: RpcStatus, format: Format): Buffer {
  if (format === 'json') return Buffer.from(JSON.stringify({ code, message }));
  const writer = new BinaryWriter().uint32(RPC_STATUS.code).uint32(code).uint32(RPC_STATUS.message).string(message);
  if (retryAfterSeconds !== undefined) {
    writer.uint32(RPC_STATUS.details).fork().uint32(ANY.typeUrl).string('type.googleapis.com/google.rpc.RetryInfo');
    writer.uint32(ANY.value).fork().uint32(RETRY_INFO.delay).fork().uint32(DURATION.seconds).int64(retryAfterSeconds);
    writer.join().join().join();
  }
  return Buffer.from(writer.finish());
}

/** The message of an encoded status. `undefined` if it has none, or is no status. */
export function statusMessage(data: Buffer, format: Format): string | undefined {
  if (format === 'json') {
    const status = parseJson(data.toString());
    return isRecord(status) && typeof status.message === 'string' ? status.message : undefined;
  }
  const wire = new Wire(data);
  try {
    for (let tag = wire.next(wire.len); tag; tag = wire.next(wire.len)) {
      if (tag === RPC_STATUS.message) return wire.string();
      wire.pass(tag, wire.len);
    }
  } catch {
    // The HTTP status says enough.
  }
  return undefined;
}
