import { isRecord } from '../../common/text.ts';
import { OtlpError } from '../../otlp/error.ts';
import { jaegerToOtlp } from '../../otlp/jaeger.ts';
import { isPythonSpan, pythonToOtlp } from '../../otlp/python-console.ts';
import type { Fields } from '../../otlp/shapes.ts';
import { tempoToOtlp } from '../../otlp/tempo.ts';

const TRACES = /^resource_?spans$/i;
const SCOPES = /^scope_?spans$/i;
/** A Collector may write all its signals to one file. */
const OTHER_SIGNALS = /^resource_?(logs|metrics|profiles)$/i;

const SPAN_ID = /^(context\.)?span_?id$/i;
const SAVE_AS_OTLP = 'Have the app also send OTLP to a Collector with a file exporter, and scan that file';

/**
 * The OTLP/JSON request that a document stands for, in whichever format it is. `undefined` if it is in none, as a line
 * of JSON logging is.
 *
 * @throws OtlpError when it is in one, but holds an error or has the wrong shape.
 */
export function requestOf(document: Fields): Fields | undefined {
  const keys = Object.keys(document);
  if (keys.length === 0 || keys.some((key) => TRACES.test(key))) return document;
  if (isPythonSpan(document)) return pythonToOtlp(document);
  if (keys.some((key) => OTHER_SIGNALS.test(key))) return {};
  if (keys.some((key) => SCOPES.test(key))) return { resourceSpans: [document] };
  if (holds(document.batches, 'resource') || (keys.length === 1 && 'batches' in document)) {
    return tempoToOtlp(document.batches);
  }
  if (holds(document.data, 'spans')) return jaegerToOtlp(document.data);
  if ('traceID' in document && 'spans' in document) return jaegerToOtlp([document]);
  if (isErrorReply(document)) throw new OtlpError('this is an error reply, not a trace');
  // A search in Jaeger that found nothing.
  if (Array.isArray(document.data) && document.data.length === 0) return {};
  // Jaeger's v3 API, and Tempo's v2.
  const wrapped = document.result ?? document.trace;
  return isRecord(wrapped) ? requestOf(wrapped) : undefined;
}

/** What to say of a document in no format, when the file holds nothing better. */
export function whatElse(document: Fields): string {
  if (holds(document.traces, 'traceID')) return "this is a list of Tempo's search results. Download the traces in it";
  const [first = document] = [document.data, document.spans, document.observations]
    .filter(Array.isArray)
    .flat()
    .filter(isRecord);
  if (['observations', 'parentObservationId', 'htmlPath'].some((key) => key in document || key in first))
    return `this seems to be an export from Langfuse, which keeps no spans. ${SAVE_AS_OTLP}`;
  if ('traceId' in document && 'id' in document) return "this is Zipkin's JSON. Save the traces as OTLP";
  if ('dotted_order' in first || 'run_type' in first)
    return `this seems to be a list of LangSmith's runs. ${SAVE_AS_OTLP}`;
  if (Object.keys(first).some((key) => SPAN_ID.test(key)))
    return `this seems to be a flat list of spans, as from a database or a backend's API. ${SAVE_AS_OTLP}`;
  if (document.error || document.errors) return 'this is an error reply, not a trace';
  return 'this is neither OTLP/JSON, a download from Jaeger or Tempo, nor a span from Python';
}

/** Whether a value is a list of objects, of which one has this key. */
function holds(list: unknown, key: string): boolean {
  return Array.isArray(list) && list.some((item) => isRecord(item) && key in item);
}

/** Jaeger's two. A log line may tell of an error too, but has other keys beside it. */
function isErrorReply(document: Fields): boolean {
  if ('data' in document) return Array.isArray(document.errors) && document.errors.length > 0 && !document.data;
  return isRecord(document.error) && 'httpCode' in document.error;
}
