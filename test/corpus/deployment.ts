// Spreads a recording over time and machines, as a deployment would: users think, workers export in batches, clocks differ.
import fc from 'fast-check';
import { readJsonSpans } from '../../src/otlp/json.ts';

const BATCH_MS = 5_000;
const MINUTE = 60_000;

/** Each span as a request of its own, with its view. */
function singles(requests) {
  return requests.flatMap(({ resourceSpans }) =>
    resourceSpans.flatMap(({ resource, scopeSpans }) =>
      scopeSpans.flatMap(({ scope, spans = [] }) =>
        spans.map((span) => withView({ resource, scopeSpans: [{ scope, spans: [span] }] })),
      ),
    ),
  );
}

const withView = (group) => ({ group, view: readJsonSpans({ resourceSpans: [group] })[0] });

function shifted({ group }, byMs) {
  const [{ scope, spans }] = group.scopeSpans;
  const move = (time) => String(BigInt(time) + BigInt(Math.round(byMs)) * 1_000_000n);
  const span = {
    ...spans[0],
    startTimeUnixNano: move(spans[0].startTimeUnixNano),
    endTimeUnixNano: move(spans[0].endTimeUnixNano),
  };
  return withView({ ...group, scopeSpans: [{ scope, spans: [span] }] });
}

/** The spans of each of the user's requests. Traces that overlap, or follow a failure at once, are one request's. */
function userRequests(spans) {
  const traces = new Map();
  for (const span of spans.toSorted((a, b) => a.view.startMs - b.view.startMs)) {
    traces.set(span.view.traceId, [...(traces.get(span.view.traceId) ?? []), span]);
  }
  const requests = [];
  let [endMs, failed] = [0, false];
  for (const trace of traces.values()) {
    if (trace[0].view.startMs > endMs && !failed) requests.push([]);
    requests.at(-1).push(...trace);
    endMs = Math.max(endMs, ...trace.map(({ view }) => view.endMs));
    const last = trace.findLast(({ view }) => view.startMs >= trace[0].view.startMs && !view.parentId) ?? trace[0];
    failed =
      trace.some(({ view }) => view.status === 'error' && view.endMs > last.view.endMs - 50) ||
      last.view.endMs === last.view.startMs;
  }
  return requests;
}

/**
 * Returns the spans on a true clock, and the export requests that the stage gets. `pick` draws from fast-check.
 * @param trouble `repeats`: requests are sent again. `swaps`: a batch is overtaken by the next. `skew`: clocks differ.
 */
export function deploy(requests, pick, trouble) {
  const int = (min, max) => pick(fc.integer, { min, max });
  const skews =
    trouble === 'skew' ? [0, int(-2_000, 2_000), pick(fc.constantFrom, MINUTE, 10 * MINUTE, 60 * MINUTE)] : [0, 0, 0];
  const workers = skews.map((skewMs) => ({ phaseMs: int(0, BATCH_MS - 1), skewMs }));
  const tickAfter = ({ phaseMs }, timeMs) => Math.ceil((timeMs - phaseMs) / BATCH_MS) * BATCH_MS + phaseMs;
  const spans = [];
  const batches = new Map();
  let shiftMs = 0;
  for (const [turn, request] of userRequests(singles(requests)).entries()) {
    const index = int(0, workers.length - 1);
    // The user thinks for a while, and then one of the worker's exports falls in the middle of the request.
    const cutMs = request[int(0, request.length - 1)].view.endMs + shiftMs;
    shiftMs += Math.ceil(tickAfter(workers[index], cutMs + int(6_000, 40_000)) - cutMs) - 1;
    for (const recorded of request.toSorted((a, b) => a.view.endMs - b.view.endMs)) {
      const span = shifted(recorded, shiftMs);
      const { service, endMs } = span.view;
      // A gateway is another process, which exports at other times.
      const sender = service === request[0].view.service ? index : (index + 1) % workers.length;
      const atMs = tickAfter(workers[sender], endMs);
      const batch = batches.get(`${sender} ${atMs}`) ?? { atMs: atMs + int(1, 200), spans: [], turn };
      batches.set(`${sender} ${atMs}`, batch);
      batch.spans.push(workers[sender].skewMs === 0 ? span : shifted(span, workers[sender].skewMs));
      spans.push(span.view);
    }
  }
  const sent = [...batches.values()].sort((a, b) => a.atMs - b.atMs);
  if (trouble === 'repeats')
    sent.push(...sent.filter(() => int(0, 1)).map((batch) => ({ ...batch, atMs: batch.atMs + int(1, 3 * MINUTE) })));
  const late = trouble === 'swaps' ? sent.slice(0, -1).filter(({ turn }) => turn > 0 || sent.at(-1).turn === 0) : [];
  const overtaken = late.length > 0 ? late[int(0, late.length - 1)] : undefined;
  const next = sent[sent.indexOf(overtaken) + 1];
  if (overtaken) overtaken.atMs = next.atMs + int(1, 1_000);
  const exports = sent
    .sort((a, b) => a.atMs - b.atMs)
    .map(({ atMs, spans }) => ({
      atMs,
      spans: spans.map(({ view }) => view),
      resourceSpans: spans.map(({ group }) => group),
    }));
  return { spans, exports, splitsTurn: overtaken?.turn === next.turn };
}
