import type { Annotation, ArrivedSpan, Interest } from '../model/span.ts';
import type { Format } from './common.ts';
import { patchJson } from './json-patch.ts';
import { scanJsonSpans } from './json-request.ts';
import { readProtobufSpans } from './protobuf.ts';
import { patchProtobuf } from './protobuf-patch.ts';
import { wantedBy } from './wanted.ts';

/** One export request, in either format. */
export interface Traces {
  readonly spans: readonly ArrivedSpan[];
  /** The request with these annotations, by index in `spans`. `undefined` when they would change nothing. */
  annotate(annotations: ReadonlyMap<number, Annotation>): Buffer | undefined;
}

/** @throws OtlpError when the bytes are not an export request. */
export type ReadTraces = (data: Buffer, format: Format) => Traces;

export function createTraceReader(interest: Interest): ReadTraces {
  const wanted = wantedBy(interest);
  return (data, format) => {
    if (format === 'protobuf') return traces(data, readProtobufSpans(data, wanted), patchProtobuf);
    return traces(data, data.length === 0 ? [] : scanJsonSpans(data, wanted), patchJson);
  };
}

function traces<S extends ArrivedSpan>(
  data: Buffer,
  spans: readonly S[],
  patch: (data: Buffer, annotations: ReadonlyMap<NoInfer<S>, Annotation>) => Buffer,
): Traces {
  return {
    spans,
    annotate(annotations) {
      const changes = new Map<S, Annotation>();
      for (const [index, annotation] of annotations) {
        const span = spans[index];
        if (span && !carries(span, annotation)) changes.set(span, annotation);
      }
      return changes.size > 0 ? patch(data, changes) : undefined;
    },
  };
}

/** The SDK processor, or another stage, may have been here first. */
function carries(span: ArrivedSpan, { attributes, error }: Annotation): boolean {
  return error === undefined && Object.entries(attributes).every(([key, value]) => span.get(key) === value);
}
