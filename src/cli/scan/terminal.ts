import { printable } from '../../common/text.ts';

type Output = NodeJS.WritableStream & { readonly isTTY?: boolean };

const PROGRESS_EVERY_MS = 250;
const CLEAR_LINE = '\r\x1b[K';

/** Results on standard output, and problems and progress on standard error, without one garbling another. */
export class Terminal {
  /** Why standard output takes no more. `EPIPE` means that the reader, such as `head`, has seen enough. */
  failure: NodeJS.ErrnoException | undefined;
  readonly #out: Output;
  readonly #err: Output;
  #pending = '';
  #progressAt = performance.now();
  #progressShown = false;

  constructor(out: Output, err: Output) {
    this.#out = out;
    this.#err = err;
    // `flush` gets the same error from its write. Without a listener it would also end the process.
    out.on('error', () => {});
    err.on('error', () => {});
  }

  print(line: string): void {
    this.#pending += `${line}\n`;
  }

  /** Waits until what was printed has been taken, so that a slow reader slows the scan and fills no memory. */
  async flush(): Promise<void> {
    const text = this.#pending;
    this.#pending = '';
    if (!text || this.failure) return;
    if (this.#out.isTTY) this.clearProgress();
    this.failure = (await new Promise<Error | null | undefined>((done) => this.#out.write(text, done))) ?? undefined;
  }

  warn(message: string): void {
    this.clearProgress();
    this.#err.write(`fallback-alert: ${printable(message, 2000)}\n`);
  }

  progress(bytes: number, total: number | undefined): void {
    if (!this.#err.isTTY || performance.now() - this.#progressAt < PROGRESS_EVERY_MS) return;
    this.#progressAt = performance.now();
    this.#progressShown = true;
    const share = total ? ` of ${megabytes(total)} (${Math.min(100, Math.floor((100 * bytes) / total))}%)` : '';
    this.#err.write(`${CLEAR_LINE}Read ${megabytes(bytes)}${share}`);
  }

  clearProgress(): void {
    if (this.#progressShown) this.#err.write(CLEAR_LINE);
    this.#progressShown = false;
  }
}

function megabytes(bytes: number): string {
  return `${Math.round(bytes / 1e6)} MB`;
}
