import { isRecord } from '../../common/text.ts';
import type { ArrivedSpan, Interest } from '../../model/span.ts';
import { OtlpError } from '../../otlp/error.ts';
import { jaegerToOtlp } from '../../otlp/jaeger.ts';
import { readJsonSpans } from '../../otlp/json.ts';

const TRACES = /^resource_?spans$/i;
/** A Collector may write all its signals to one file. */
const OTHER_SIGNALS = /^resource_?(logs|metrics|profiles)$/i;

/**
 * The spans of one document, in whichever format it is.
 *
 * @throws OtlpError when it is in none.
 */
export function spansOf(document: unknown, interest: Interest): ArrivedSpan[] {
  if (!isRecord(document)) throw new OtlpError('expected a JSON object');
  const keys = Object.keys(document);
  if (keys.length === 0 || keys.some((key) => TRACES.test(key))) return readJsonSpans(document, interest);
  if (keys.some((key) => OTHER_SIGNALS.test(key))) return [];
  // Jaeger's v3 API.
  if (isRecord(document.result) && keys.length === 1) return spansOf(document.result, interest);
  // Jaeger's UI, and one trace taken out of its download.
  if (Array.isArray(document.data)) return readJsonSpans(jaegerToOtlp(document.data), interest);
  if ('traceID' in document && 'spans' in document) return readJsonSpans(jaegerToOtlp([document]), interest);
  throw new OtlpError(whatElse(document));
}

function whatElse(document: Record<string, unknown>): string {
  if (document.error || document.errors) return 'this is an error reply, not a trace';
  if ('traceId' in document || (isRecord(document.context) && 'trace_id' in document.context)) {
    return 'this is a lone span, as Zipkin or a console exporter writes it. Save the traces as OTLP/JSON';
  }
  return 'this is neither OTLP/JSON (no "resourceSpans") nor a Jaeger download (no "data")';
}
