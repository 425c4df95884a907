import type { Annotation, ArrivedSpan, Interest } from '../model/span.ts';
import { type Format, MAX_SPANS } from './common.ts';
import { OtlpTooLargeError } from './error.ts';
import { parseRequest, readJsonSpans } from './json.ts';
import { patchJson } from './json-patch.ts';
import { readProtobufSpans } from './protobuf.ts';
import { patchProtobuf } from './protobuf-patch.ts';
import { TextSet } from './strings.ts';

/** One export request, in either format. */
export interface Traces {
  readonly spans: ArrivedSpan[];
  /** The request with these annotations, by index in `spans`. `undefined` when they would change nothing. */
  annotate(annotations: ReadonlyMap<number, Annotation>): Buffer | undefined;
}

/** @throws OtlpError when the bytes are not an export request. */
export type ReadTraces = (data: Buffer, format: Format) => Traces;

export function createTraceReader(interest: Interest): ReadTraces {
  const wanted = { keys: new TextSet(interest.keys), names: new TextSet(interest.names), scopes: interest.scopes };
  return (data, format) => {
    if (format === 'protobuf')
      return traces(readProtobufSpans(data, wanted), (changes) => patchProtobuf(data, changes));
    const request = parseRequest(data);
    const spans = readJsonSpans(request.value, interest);
    if (spans.length > MAX_SPANS) throw new OtlpTooLargeError(`more than ${MAX_SPANS} spans`);
    return traces(spans, (changes) => patchJson(request, changes));
  };
}

function traces<S extends ArrivedSpan>(spans: S[], patch: (changes: ReadonlyMap<S, Annotation>) => Buffer): Traces {
  return {
    spans,
    annotate(annotations) {
      const changes = new Map<S, Annotation>();
      for (const [index, annotation] of annotations) {
        const span = spans[index];
        if (span && !carries(span, annotation)) changes.set(span, annotation);
      }
      return changes.size > 0 ? patch(changes) : undefined;
    },
  };
}

/** The SDK processor, or another stage, may have been here first. */
function carries(span: ArrivedSpan, { attributes, error }: Annotation): boolean {
  return error === undefined && Object.entries(attributes).every(([key, value]) => span.get(key) === value);
}
