// Turns of one call each, with the scope, name and attributes that a real library gave it.
import { readFileSync } from 'node:fs';

/** The libraries whose calls cost the most to read or to follow: a recording of each, and its call's name. */
export const RECORDINGS = {
  'LangChain under OpenInference': ['openinference-langchain/steady', 'ChatOpenAI'],
  OpenLLMetry: ['openllmetry/steady', 'chat gpt-4o'],
  Langfuse: ['langfuse-openai/healthy-single', 'assistant'],
};

const plainValue = ({ arrayValue, intValue, ...other }) =>
  arrayValue?.values.map(plainValue) ?? (intValue === undefined ? Object.values(other)[0] : Number(intValue));

function readCall(library) {
  const [file, name] = RECORDINGS[library];
  const lines = readFileSync(new URL(`../test/corpus/traces/${file}.jsonl`, import.meta.url), 'utf8')
    .trim()
    .split('\n');
  const scopes = lines.flatMap((line) => JSON.parse(line).resourceSpans).flatMap(({ scopeSpans }) => scopeSpans);
  const { scope, spans } = scopes.find(({ spans }) => spans.some((span) => span.name === name));
  const pairs = spans.find((span) => span.name === name).attributes.map(({ key, value }) => [key, plainValue(value)]);
  return {
    scope: scope.name,
    name,
    attributes: Object.fromEntries(pairs.filter(([key]) => !/session|conversation/.test(key))),
  };
}

/** Returns a step that starts a turn, and ends the oldest once `inFlight` are open. */
export function recordedTurns(app, library, inFlight, nextSession) {
  const { scope, name, attributes } = readCall(library);
  const tracer = app.provider.getTracer(scope);
  const open = [];
  let count = 0;
  return () => {
    const root = app.startRequest().setAttribute('session.id', nextSession());
    open[count++ % inFlight] = [tracer.startSpan(name, { attributes }, app.within(root)), root];
    for (const span of open[count % inFlight] ?? []) app.end(span);
  };
}
