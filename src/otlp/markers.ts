import { createHash } from 'node:crypto';
import { BinaryWriter } from '@bufbuild/protobuf/wire';
import { ENVIRONMENT_KEYS, MARKER_NAME, SCOPE_NAME } from '../common/names.ts';
import type { Marker } from '../model/span.ts';
import { writeAttributes } from './attributes.ts';
import { REQUEST, RESOURCE, RESOURCE_SPANS, SCOPE, SCOPE_SPANS, SPAN } from './fields.ts';

const KIND_INTERNAL = 1;
/** Sampled, and the parent is known not to be remote. */
const FLAGS = 0x101;

/** A protobuf export request with a zero-length child span for each marker, under its parent's service and environment. */
export function encodeMarkers(markers: readonly Marker[]): Buffer {
  const writer = new BinaryWriter();
  for (const group of byResource(markers)) {
    const [{ service, environment }] = group;
    writer.uint32(REQUEST.resourceSpans).fork().uint32(RESOURCE_SPANS.resource).fork();
    writeAttributes(writer, RESOURCE.attributes, { 'service.name': service });
    if (environment) writeAttributes(writer, RESOURCE.attributes, { [ENVIRONMENT_KEYS[0]]: environment });
    writer.join().uint32(RESOURCE_SPANS.scopeSpans).fork();
    writer.uint32(SCOPE_SPANS.scope).fork().uint32(SCOPE.name).string(SCOPE_NAME).join();
    for (const marker of group) writeMarker(writer, marker);
    writer.join().join();
  }
  return Buffer.from(writer.finish());
}

function byResource(markers: readonly Marker[]): Iterable<[Marker, ...Marker[]]> {
  const groups = new Map<string, [Marker, ...Marker[]]>();
  for (const marker of markers) {
    const key = JSON.stringify([marker.service, marker.environment]);
    const group = groups.get(key);
    if (group) group.push(marker);
    else groups.set(key, [marker]);
  }
  return groups.values();
}

function writeMarker(writer: BinaryWriter, { traceId, spanId, endMs, attributes }: Marker): void {
  // Derived, not random: a backend can tell that a marker sent twice is one span.
  const id = createHash('sha256').update(JSON.stringify([traceId, spanId, attributes]));
  const time = BigInt.asUintN(64, BigInt(Math.floor(endMs * 1000)) * 1000n);
  writer.uint32(SCOPE_SPANS.spans).fork();
  writer.uint32(SPAN.traceId).bytes(Buffer.from(traceId, 'hex'));
  writer.uint32(SPAN.spanId).bytes(id.digest().subarray(0, 8));
  writer.uint32(SPAN.parentSpanId).bytes(Buffer.from(spanId, 'hex'));
  writer.uint32(SPAN.name).string(MARKER_NAME).uint32(SPAN.kind).uint32(KIND_INTERNAL);
  writer.uint32(SPAN.startTime).fixed64(time).uint32(SPAN.endTime).fixed64(time);
  writeAttributes(writer, SPAN.attributes, attributes);
  writer.uint32(SPAN.flags).fixed32(FLAGS).join();
}
