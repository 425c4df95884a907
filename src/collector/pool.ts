import { Agent, type IncomingMessage, request } from 'node:http';
import type { Socket } from 'node:net';
import { type ConnectOptions, connect } from '../channels/http/connect.ts';
import type { HeaderFields } from '../channels/http/message.ts';

const CONNECT_TIMEOUT_MS = 5_000;
const KEEP_ALIVE_MS = 60_000;
/** Shorter than Node's servers wait, so that we do not reuse a connection just as the other side closes it. */
const IDLE_MS = 4_000;
const MAX_CONNECTIONS = 128;

export interface Post {
  readonly path: string;
  readonly headers: HeaderFields;
  readonly body: Uint8Array;
  readonly signal: AbortSignal;
}

/** Kept-alive HTTP/1.1 connections to one address. Requests beyond their number wait for one, oldest first. */
export class Pool {
  readonly #agent = new Agent({ keepAlive: true, keepAliveMsecs: KEEP_ALIVE_MS, timeout: IDLE_MS });
  readonly #connecting = new Set<AbortController>();
  // The agent has a limit of its own, but does not count the connections that are still being made.
  readonly #waiting = new Set<() => void>();
  #inFlight = 0;
  #closed = false;

  constructor(url: URL, options: Omit<ConnectOptions, 'signal'>) {
    const createConnection = (_: unknown, done: (error: unknown, socket?: Socket) => void): void => {
      this.#connect(url, options).then((socket) => done(null, socket), done);
    };
    Object.assign(this.#agent, { createConnection });
  }

  /** Resolves once the response's head has come. The caller reads or destroys its body. */
  post({ path, headers, body, signal }: Post): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      const send = (): void => {
        this.#waiting.delete(send);
        try {
          if (this.#closed) throw closedError();
          const given = Object.fromEntries(Object.entries(headers).filter(([, value]) => value !== undefined));
          const outgoing = request({ method: 'POST', path, headers: given, agent: this.#agent, signal }, resolve);
          this.#inFlight++;
          outgoing.on('error', reject).end(body);
          outgoing.once('close', () => {
            reject(new Error('the connection closed with no answer'));
            this.#inFlight--;
            // The agent takes the connection back just after this event.
            process.nextTick(() => this.#sendWaiting());
          });
        } catch (error) {
          reject(error);
        }
      };
      signal.addEventListener('abort', () => {
        this.#waiting.delete(send);
        reject(signal.reason);
      });
      this.#waiting.add(send);
      this.#sendWaiting();
    });
  }

  /** Fails every request that is under way or waiting. */
  destroy(): void {
    this.#closed = true;
    for (const abort of this.#connecting) abort.abort(closedError());
    this.#agent.destroy();
    this.#sendWaiting();
  }

  #sendWaiting(): void {
    for (const send of this.#waiting) {
      if (this.#inFlight >= MAX_CONNECTIONS && !this.#closed) return;
      send();
    }
  }

  /** Aborting a request does not interrupt its connecting, so that has a time limit of its own. */
  async #connect(url: URL, options: Omit<ConnectOptions, 'signal'>): Promise<Socket> {
    const abort = new AbortController();
    const tooSlow = `no connection in ${CONNECT_TIMEOUT_MS / 1000} s${options.proxy ? ' through the proxy' : ''}`;
    const timer = setTimeout(() => abort.abort(new Error(tooSlow)), CONNECT_TIMEOUT_MS).unref();
    this.#connecting.add(abort);
    try {
      return await connect(url, { ...options, signal: abort.signal });
    } catch (error) {
      throw abort.signal.aborted ? abort.signal.reason : error;
    } finally {
      clearTimeout(timer);
      this.#connecting.delete(abort);
    }
  }
}

function closedError(): Error {
  return new Error('the stage is shutting down');
}
