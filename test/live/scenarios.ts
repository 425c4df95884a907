import { expect, it } from 'vitest';
import type { Route } from '../../src/index.ts';
import type { Live } from './harness.ts';

export interface Request {
  session: string;
  stream?: boolean;
  signal?: AbortSignal;
}

interface Library {
  /** One turn: asks the primary, and the backup if that fails. It gives the answer's text. */
  ask(request: Request): Promise<string>;
  primary: Route;
  backup: Route;
  /** A failed call's span never ends, so nothing says why it failed. */
  losesFailures?: boolean;
  /** The model that answered replaces the one asked for, so a reroute looks like a switch. */
  overwritesModel?: boolean;
}

/** What must hold under every library. */
export function itDetectsFallbacks(live: Live, { ask, primary, backup, losesFailures, overwritesModel }: Library) {
  const answers = async (request: Partial<Request> = {}) =>
    expect(await ask({ session: live.session, ...request })).toBe('Done.');
  const because = (reason: string) => (losesFailures ? 'unknown' : reason);
  const failover = { kind: 'failover', service: 'live', from: primary, to: backup };

  it('finds nothing while the primary answers, under any of its names', async () => {
    await answers();
    live.primary.next({ model: `${primary.model}-20260115` });
    await answers();
    await answers({ stream: true });

    const { findings, spans } = await live.seen();
    expect(findings).toEqual([]);
    expect(spans.length).toBeGreaterThanOrEqual(6);
    expect(spans.flatMap((span) => Object.keys(span.attributes)).join()).not.toContain('fallback.');
  });

  it.each([
    ['a plain', false],
    ['a streamed', true],
  ])('reports %s failover, and the exporter gets its attributes', async (_, stream) => {
    await answers({ stream });
    live.primary.next(429);
    await answers({ stream });

    const { findings, spans } = await live.seen();
    expect(findings).toMatchObject([{ ...failover, session: live.session, reason: because('rate_limit') }]);
    const annotated = spans.filter((span) => span.attributes['fallback.kind']);
    expect(annotated.map((span) => span.spanContext().spanId)).toEqual([findings[0].spanId]);
    expect(annotated[0].attributes).toMatchObject({
      'fallback.kind': 'failover',
      'fallback.from.provider': primary.provider,
      'fallback.from.model': primary.model,
      'fallback.to.provider': backup.provider,
      'fallback.to.model': backup.model,
      'fallback.reason': because('rate_limit'),
      'fallback.active': true,
    });
  });

  it("reports a failover on a session's first call", async () => {
    live.primary.next(401);
    await answers();
    expect((await live.seen()).findings).toMatchObject([{ ...failover, reason: because('auth') }]);
  });

  it('reports a long outage once, and then the recovery', async () => {
    live.primary.next(500, 500, 500);
    for (let turn = 0; turn < 5; turn++) await answers();
    expect((await live.seen()).findings).toMatchObject([
      { ...failover, reason: because('server_error') },
      { kind: 'recovery', from: backup, to: primary },
    ]);
  });

  it('keeps concurrent sessions apart', async () => {
    const sessions = ['a', 'b', 'c'].map((suffix) => `${live.session}-${suffix}`);
    const everyone = () => Promise.all(sessions.map((session) => answers({ session })));
    await everyone();
    live.primary.next(429);
    await everyone();
    expect((await live.seen()).findings).toMatchObject([{ ...failover, session: expect.toBeOneOf(sessions) }]);
  });

  it('reports a reroute when another model answers', async () => {
    await answers();
    live.primary.next({ model: 'gemini-2.5-flash' });
    await answers();
    expect((await live.seen()).findings).toMatchObject([
      { kind: overwritesModel ? 'switch' : 'reroute', from: primary, to: { model: 'gemini-2.5-flash' } },
    ]);
  });

  it('reports a turn in which the backup fails too as exhausted', async () => {
    await answers();
    live.primary.next(429);
    live.backup.next(529);
    await expect(ask({ session: live.session })).rejects.toThrow();

    const { findings, spans } = await live.seen();
    expect(findings).toMatchObject([{ kind: 'exhausted', from: primary, to: backup, reason: because('rate_limit') }]);
    expect(spans.filter((span) => span.attributes['fallback.kind'] === 'exhausted')).toHaveLength(1);
  });

  it('finds nothing when the user aborts a call', async () => {
    await answers();
    const abort = new AbortController();
    live.primary.next('hang');
    live.primary.requested().then(() => setImmediate(() => abort.abort()));
    await expect(ask({ session: live.session, signal: abort.signal })).rejects.toThrow();
    await answers();
    expect((await live.seen()).findings).toEqual([]);
  });
}

/** The fallback that apps write by hand. */
export function orElse<T>(signal: AbortSignal | undefined, first: () => Promise<T>, second: () => Promise<T>) {
  return first().catch((error) => (signal?.aborted ? Promise.reject(error) : second()));
}

export async function joined<T>(stream: AsyncIterable<T>, textOf: (part: T) => string | null | undefined) {
  let text = '';
  for await (const part of stream) text += textOf(part) ?? '';
  return text;
}

/** One call through the `openai` package. */
export async function askOpenAI(client, model: string, { stream, signal }: Request): Promise<string> {
  const body = { model, messages: [{ role: 'user', content: 'Hello.' }], stream };
  const reply = await client.chat.completions.create(body, { signal });
  return stream ? joined(reply, ({ choices }) => choices[0]?.delta.content) : reply.choices[0].message.content;
}
