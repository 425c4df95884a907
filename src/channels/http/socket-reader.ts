import type { Socket } from 'node:net';

const MAX_LINE_BYTES = 16_384;

/** Reads a socket by bytes and lines. Each read rejects if the socket fails, or ends too soon. */
export class SocketReader {
  readonly #chunks: AsyncIterator<Buffer>;
  #unread = Buffer.alloc(0);

  constructor(socket: Socket) {
    this.#chunks = socket.iterator({ destroyOnReturn: false });
  }

  /** The next bytes, which stay unread. */
  async peek(count: number): Promise<Buffer> {
    while (this.#unread.length < count) {
      if (!(await this.#fill())) throw new Error('the other side closed the connection');
    }
    return this.#unread.subarray(0, count);
  }

  async bytes(count: number): Promise<Buffer> {
    const bytes = await this.peek(count);
    this.#unread = this.#unread.subarray(count);
    return bytes;
  }

  /** The next line, without its ending. */
  async line(): Promise<string> {
    while (!this.#unread.includes('\n')) {
      if (this.#unread.length > MAX_LINE_BYTES) throw new Error('a line of the reply is too long');
      await this.peek(this.#unread.length + 1);
    }
    return (await this.bytes(this.#unread.indexOf('\n') + 1)).toString('latin1').trimEnd();
  }

  /** All that comes until the socket ends, up to a limit. */
  async rest(maxBytes: number): Promise<Buffer> {
    while (this.#unread.length < maxBytes && (await this.#fill()));
    return this.bytes(Math.min(this.#unread.length, maxBytes));
  }

  /** Leaves the socket open, for another reader. */
  async release(): Promise<void> {
    await this.#chunks.return?.();
  }

  async #fill(): Promise<boolean> {
    const { done, value } = await this.#chunks.next();
    if (!done) this.#unread = Buffer.concat([this.#unread, value]);
    return !done;
  }
}
