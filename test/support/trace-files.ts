import { readFile } from '../../src/cli/scan/file.ts';

const interest = { keys: new Set<string>(), names: new Set<string>(), scopes: new Set<string>() };

/** All that the engine can learn of a span. */
export function contentOf(span) {
  const { traceId, spanId, parentId, isLocalRoot, name, scope, service, environment, status, statusMessage } = span;
  return {
    ...{ traceId, spanId, parentId, isLocalRoot, name, scope, service, environment, status, statusMessage },
    startMs: span.startMs,
    endMs: span.endMs,
    attributes: Object.fromEntries([...span.keys()].map((key) => [key, span.get(key)])),
    exception: span.exception(),
  };
}

/** What `scan` reads from a file. The problems come without the file's name. */
export async function read(path) {
  const spans = [];
  const problems = [];
  for await (const batch of readFile(path, { interest, onProblem: (text) => problems.push(text.replace(path, '')) })) {
    spans.push(...batch.map(contentOf));
  }
  return { spans, problems };
}
