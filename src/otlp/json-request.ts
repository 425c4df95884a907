import type { ArrivedSpan } from '../model/span.ts';
import { MAX_SPANS } from './common.ts';
import { OtlpError, OtlpTooLargeError } from './error.ts';
import { ParsedSpan, resourceOf, scopeOf } from './json.ts';
import { JsonCursor, OPEN_ARRAY, OPEN_OBJECT } from './json-cursor.ts';
import { ABSENT, scanSpan } from './json-layout.ts';
import { type JsonScope, JsonSpan } from './json-span.ts';
import { type Fields, list } from './shapes.ts';
import type { Wanted } from './wanted.ts';

/** A span, and where in its request its object begins. */
export type PlacedSpan = ArrivedSpan & { readonly start: number };

/** An unusual span. It is parsed last, when its resource and scope are sure to be known. */
interface Postponed {
  readonly start: number;
  readonly scope: JsonScope;
}

/**
 * The spans of an OTLP/JSON export request, from its bytes. It checks the whole request, decodes next to nothing, and
 * finds what `readJsonSpans` finds in the parsed request.
 *
 * @throws OtlpError when the bytes are not such a request.
 */
export function scanJsonSpans(data: Buffer, wanted: Wanted): PlacedSpan[] {
  const cursor = new JsonCursor(data);
  const spans: (JsonSpan | Postponed)[] = [];
  const isObject = cursor.peek() === OPEN_OBJECT;
  if (!isObject) cursor.skip();
  else {
    cursor.members((key) => {
      if (key !== 'resourceSpans' && key !== 'resource_spans') cursor.skip();
      else eachObject(cursor, 'resourceSpans', () => scanResourceSpans(cursor, wanted, spans));
    });
  }
  cursor.finish();
  if (!isObject) throw new OtlpError('the request is not a JSON object');
  return spans.every((span) => span instanceof JsonSpan)
    ? spans
    : spans.flatMap((span) => (span instanceof JsonSpan ? span : parsed(cursor, span, wanted)));
}

function scanResourceSpans(cursor: JsonCursor, wanted: Wanted, spans: (JsonSpan | Postponed)[]): void {
  const group = { resource: resourceOf(undefined) };
  cursor.members((key) => {
    if (key === 'resource') group.resource = resourceOf(cursor.parse());
    else if (key !== 'scopeSpans' && key !== 'scope_spans') cursor.skip();
    else
      eachObject(cursor, 'scopeSpans', () => scanScopeSpans(cursor, { group, name: '', wanted: false }, wanted, spans));
  });
}

function scanScopeSpans(cursor: JsonCursor, scope: JsonScope, wanted: Wanted, spans: (JsonSpan | Postponed)[]): void {
  const take = (): void => {
    const start = cursor.pos;
    const layout = scanSpan(cursor, wanted);
    if (!layout) {
      cursor.pos = start;
      cursor.skip();
      spans.push({ start, scope });
    } else if (layout.traceId !== ABSENT && layout.spanId !== ABSENT) {
      spans.push(new JsonSpan(cursor, start, layout, scope));
    }
    if (spans.length > MAX_SPANS) throw new OtlpTooLargeError(`more than ${MAX_SPANS} spans`);
  };
  cursor.members((key) => {
    if (key === 'spans') eachObject(cursor, 'spans', take);
    else if (key === 'scope') scope.name = scopeOf(cursor.parse());
    else cursor.skip();
  });
  scope.wanted = wanted.interest.scopes.has(scope.name);
}

/** Calls `visit` at each object of the array that the cursor is at. It must step over the object. */
function eachObject(cursor: JsonCursor, field: string, visit: () => void): void {
  // `list` lets null pass, and words the error for all else.
  if (cursor.peek() !== OPEN_ARRAY) list(cursor.parse(), field);
  else {
    for (let more = cursor.enter(OPEN_ARRAY); more; more = cursor.more(OPEN_ARRAY)) {
      if (cursor.peek() === OPEN_OBJECT) visit();
      else list([cursor.parse()], field);
    }
  }
}

function parsed(cursor: JsonCursor, { start, scope }: Postponed, { interest }: Wanted): PlacedSpan[] {
  const span = new ParsedSpan(cursor.parse(start) as Fields, scope.group.resource, scope.name, interest);
  return span.traceId && span.spanId ? [Object.assign(span, { start })] : [];
}
