import { expect, test } from 'vitest';
import { Essentials } from '../../src/sdk/essentials.ts';
import { chat, factsOf, readerWith, spanOf } from '../support/facts.ts';

const SPANS = [
  ['app', 'GET /', { 'http.method': 'GET' }],
  ['app', 'turn', { 'session.id': 's1' }],
  ['app', 'turn', { 'gen_ai.agent.name': 'helper' }],
  ['app', 'ask', chat('gpt-4o')],
  ['app', 'ask', { 'acme.engine': 'e-1' }],
  ['app', 'acme.ask', {}],
  ['acme', 'anything', {}],
  ['acme.other', 'turn', { 'session.id': 's1' }],
  [
    'opentelemetry.instrumentation.langchain',
    'add.tool',
    { 'traceloop.span.kind': 'tool', 'traceloop.entity.name': 'add' },
  ],
  ['opentelemetry.instrumentation.requests', 'GET', {}],
  ['openlit.instrumentation.anthropic', 'chat m-1', {}],
  ['org.springframework.boot', 'client', { 'spring.ai.kind': 'chat_client' }],
  ['', 'ask', { 'langfuse.observation.type': 'generation' }],
] as const;

const greedy = (triggers) => ({ name: 'acme', ...triggers, read: () => ({ call: { outcome: 'answered' } }) });

/** The positions in `SPANS` of those that a user's dialect is offered. */
function offered(triggers) {
  const reader = readerWith({ dialects: [greedy(triggers)] });
  return SPANS.flatMap((span, index) => (reader.read(spanOf(...span)).dialect === 'acme' ? [index] : []));
}

test("a user's dialect is offered the spans that it names, beside those that any dialect is offered", () => {
  const anyway = offered({});
  const extra = (triggers) => offered(triggers).filter((index) => !anyway.includes(index));
  expect(anyway).toEqual([1, 3, 7, 8, 10, 11, 12]);
  expect(extra({ keys: ['acme.engine'] })).toEqual([4]);
  expect(extra({ spanNames: ['acme.ask'] })).toEqual([5]);
  expect(extra({ scopes: ['acme'] })).toEqual([6]);
  expect(offered({ onlyScopes: /^acme/g })).toEqual([7]);
});

test.each([[[]], [[greedy({ keys: ['acme.engine'], spanNames: ['acme.ask'], scopes: ['acme'] })]]])(
  'the quick checks of the SDK and of the wire skip no span that has something to tell',
  (dialects) => {
    const reader = readerWith({ dialects });
    const essentials = new Essentials(reader.essentials);
    const { keys, names, scopes } = reader.interest;
    const skipped = SPANS.filter(([scope, name, attributes]) => {
      const { dialect, ...facts } = reader.read(spanOf(scope, name, attributes, { statusMessage: '429' }));
      const inSdk = essentials.has({ name, attributes, instrumentationScope: { name: scope } } as never);
      const onWire = scopes.has(scope) || names.has(name) || Object.keys(attributes).some((key) => keys.has(key));
      if (dialect !== 'own-keys' || facts.call) expect(inSdk, name).toBe(true);
      if (Object.values(facts).some(Boolean)) expect(onWire, name).toBe(true);
      return !inSdk && !onWire;
    });
    expect(skipped).toEqual(expect.arrayContaining([SPANS[0], SPANS[9]]));
  },
);

test("a library's dialect reads its own scope, and where the scope is unknown, the spans with its keys", () => {
  const generation = { 'langfuse.observation.type': 'generation', 'langfuse.observation.model.name': 'm-1' };
  const dialects = ['langfuse-sdk', '', 'app'].map((scope) => factsOf(scope, 'ask', generation).dialect);
  expect(dialects).toEqual(['langfuse', 'langfuse', 'own-keys']);
  expect(factsOf('', 'ask', chat('m-1')).dialect).toBe('gen-ai');
});
