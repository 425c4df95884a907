import { StringDecoder } from 'node:string_decoder';

export const STDIN = '-';

/** Files that people give by mistake, by their first bytes. */
const ARCHIVES = [
  ['28b52ffd', 'zstd'],
  ['504b0304', 'zip'],
  ['fd377a58', 'xz'],
  ['425a68', 'bzip2'],
] as const;

/**
 * Turns the chunks of a file that starts with `head` into text, from UTF-8 or UTF-16.
 *
 * @throws Error when the file is not text.
 */
export function decoderFor(head: Buffer): (chunk: Buffer) => string {
  const archive = ARCHIVES.find(([magic]) => startsWith(head, magic))?.[1];
  if (archive) throw new Error(`this is a ${archive} file. Unpack it first: scan unpacks only gzip`);
  if (startsWith(head, 'fffe0000') || startsWith(head, '0000feff')) throw new Error('this is UTF-32. Save it as UTF-8');

  const wide = wideEncoding(head);
  if (wide) {
    const decoder = new TextDecoder(wide);
    return (chunk) => decoder.decode(chunk, { stream: true });
  }
  if (isBinary(head)) throw new Error('this is a binary file, and not OTLP protobuf');
  const decoder = new StringDecoder('utf8');
  return (chunk) => decoder.write(chunk);
}

/** Whether a file's first bytes hold a control character that no log has. Logs do ring bells, and rotation leaves zeros. */
export function isBinary(head: Buffer): boolean {
  return !wideEncoding(head) && head.some((byte) => (byte > 0 && byte < 0x07) || (byte > 0x0f && byte < 0x1a));
}

/** Windows PowerShell's `>` writes UTF-16. JSON starts in ASCII, so the zero bytes tell even with no byte-order mark. */
function wideEncoding(head: Buffer): string | undefined {
  if (startsWith(head, 'fffe') || (head[0] && head[1] === 0 && head[2] && head[3] === 0)) return 'utf-16le';
  if (startsWith(head, 'feff') || (head[0] === 0 && head[1] && head[2] === 0 && head[3])) return 'utf-16be';
  return undefined;
}

export function startsWith(head: Buffer, hex: string): boolean {
  return head.toString('hex').startsWith(hex);
}
