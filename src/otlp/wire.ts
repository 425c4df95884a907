import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import { OtlpError } from './error.ts';
import { type Source, wordsOf } from './strings.ts';

/** Where a nested message lies: its length prefix begins at `head`, and its fields fill `start` to `end`. */
export interface Frame {
  readonly head: number;
  readonly start: number;
  readonly end: number;
  readonly parent: Frame | undefined;
}

/** A reader that walks nested messages in place. The base class's `tag` and `skip` allocate for every field. */
export class Wire extends BinaryReader implements Source {
  readonly data: Buffer;
  readonly words: DataView;

  constructor(data: Buffer) {
    super(data);
    this.data = data;
    this.words = wordsOf(data);
  }

  /** The next tag of the message that ends at `end`, or 0 when it has no more. */
  next(end: number): number {
    if (this.pos < end) {
      const tag = this.#size();
      if (tag < 8) throw new OtlpError('a field has the number 0');
      return tag;
    }
    if (this.pos > end) throw overrun();
    return 0;
  }

  /** Steps into a length-delimited field of the message that ends at `end`, and returns where the field ends. */
  enter(end: number): number {
    const fieldEnd = this.#size() + this.pos;
    if (fieldEnd > end) throw overrun();
    return fieldEnd;
  }

  /** Steps over the field whose tag was just read. */
  pass(tag: number, end: number): void {
    const type = tag & 7;
    if (type === WireType.LengthDelimited) this.pos = this.enter(end);
    else if (type === WireType.Varint) this.uint32();
    else if (type === WireType.Bit64) this.pos += 8;
    else if (type === WireType.Bit32) this.pos += 4;
    else this.skip(type, tag >>> 3);
  }

  /** An `int64`, with no `bigint` made on the way for the usual one of up to 28 bits. */
  integer(): number {
    const from = this.pos;
    const low = this.uint32();
    if (this.pos - from <= 4) return low;
    this.pos = from;
    return Number(this.int64());
  }

  /** A `fixed64` of nanoseconds, as milliseconds. */
  timeAt(offset: number): number {
    return (this.words.getUint32(offset + 4, true) * 2 ** 32 + this.words.getUint32(offset, true)) / 1e6;
  }

  /** A tag or a length. Nearly all are one byte. */
  #size(): number {
    const from = this.pos;
    const first = this.data[from] ?? 0x80;
    if (first >= 0x80) return this.#longSize(from);
    this.pos = from + 1;
    return first;
  }

  #longSize(from: number): number {
    const size = this.uint32();
    // `uint32` drops the bits that do not fit, which would make us read other fields than the upstream does.
    if (this.pos - from > 4 && (this.data[from + 4] ?? 0) > 0x0f) throw new OtlpError('a tag or length is too large');
    return size;
  }
}

function overrun(): OtlpError {
  return new OtlpError('a field runs past the end of its message');
}
