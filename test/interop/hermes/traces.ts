// What a user finds in Jaeger, through the API that its own UI uses.

export interface FoundSpan {
  name: string;
  traceId: string;
  endMs: number;
  tags: Record<string, unknown>;
  references: { refType: string; traceID: string }[];
  events: string[];
}

/** All the spans of the traces that have these tags, in the order that they ended. */
export async function searchJaeger({ queryUrl }, tags: Record<string, string> = {}): Promise<FoundSpan[]> {
  const query = new URLSearchParams({ service: 'hermes-agent', tags: JSON.stringify(tags), limit: '1000' });
  const { data } = await (await fetch(`${queryUrl}/api/traces?${query}`)).json();
  const spans = (data ?? []).flatMap((trace) => trace.spans);
  return spans
    .map(({ operationName, traceID, startTime, duration, tags, references, logs }) => ({
      name: operationName,
      traceId: traceID.padStart(32, '0'),
      endMs: (startTime + duration) / 1000,
      tags: Object.fromEntries(tags.map(({ key, value }) => [key, value])),
      references,
      events: logs.map(({ fields }) => fields.find(({ key }) => key === 'event').value),
    }))
    .sort((a, b) => a.endMs - b.endMs);
}

export const named = (spans: FoundSpan[], start: string) => spans.filter(({ name }) => name.startsWith(start));

/** The findings that the stage wrote on these spans, as `kind from>to`. */
export const findingsIn = (spans: FoundSpan[]) =>
  spans
    .filter(({ tags }) => tags['fallback.kind'])
    .map(({ tags }) => `${tags['fallback.kind']} ${tags['fallback.from.model']}>${tags['fallback.to.model']}`);
