import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { DocumentSplitter } from '../../../src/cli/scan/documents.ts';

function split(text: string, pieceLength = text.length, splitter = new DocumentSplitter()) {
  const found = [];
  for (let at = 0; at < text.length; at += pieceLength) found.push(...splitter.push(text.slice(at, at + pieceLength)));
  return [...found, ...splitter.end()];
}

describe('splitting text into documents', () => {
  it('finds the same objects however they are laid out and wherever the pieces are cut', () => {
    const tricky = fc.string({ unit: fc.constantFrom('{', '}', '[', ']', '"', '\\', '\n', ',', 'é', '😀') });
    const objects = fc.array(fc.dictionary(tricky, fc.oneof(tricky, fc.jsonValue({ maxDepth: 3 }))), { maxLength: 5 });
    const indents = fc.constantFrom('', '  ', '\t');
    const separators = fc.constantFrom('\n', '\r\n', '\r', '', ' ', '\n\n', '\n\ufeff', 'array');
    fc.assert(
      fc.property(
        objects,
        indents,
        separators,
        fc.integer({ min: 1, max: 50 }),
        (values, indent, separator, length) => {
          const write = (value: unknown) => JSON.stringify(value, null, indent);
          const text = separator === 'array' ? write(values) : values.map(write).join(separator);
          expect(split(text, length).map(({ value }) => write(value))).toEqual(values.map(write));
        },
      ),
      { seed: 1, numRuns: 500 },
    );
  });

  it('loses only the line that was cut, wherever it was cut', () => {
    const line = JSON.stringify({ resourceSpans: [{ name: 'a "b" \\', ids: [1, {}] }, {}] });
    const value = JSON.parse(line);
    for (let length = 1; length < line.length; length++) {
      expect(split([line, line.slice(0, length), line].join('\n'))).toEqual([
        { line: 1, value },
        { line: 2, problem: expect.stringContaining('cut off') },
        { line: 3, value },
      ]);
    }
  });

  it.each([
    ['"b": 2 "c": 3', 'not valid JSON'],
    ['"b": unquoted', 'not valid JSON'],
    ['b: 2', 'not valid JSON'],
    ['"b": [1, ]', 'not valid JSON: a comma comes before a closing bracket'],
    ['"b": {"c": 1,}', 'not valid JSON: a comma comes before a closing bracket'],
  ])('names the line of %s inside a pretty-printed document', (mistake, problem) => {
    expect(split(`\n{\n  "resourceSpans": [],\n  ${mistake},\n  "more": "of the document"\n}`)).toEqual([
      { line: 4, problem },
    ]);
  });

  it('notices an array that stops between two elements', () => {
    expect(split('[\n{},\n{},\n').at(-1)).toEqual({ line: 3, problem: 'the JSON is cut off' });
  });

  it("takes Python's bare NaN and Infinity as text", () => {
    const value = { a: ['NaN', '-Infinity'], b: 'a "NaN"' };
    expect(split('{"a": [NaN, -Infinity], "b": "a \\"NaN\\""}')).toEqual([{ line: 1, value }]);
  });

  it('passes over other text, and notes where it began', () => {
    const splitter = new DocumentSplitter();
    expect(split('\r\nstarting\r\nlistening\r\n{}', 1, splitter)).toEqual([{ line: 4, value: {} }]);
    expect(splitter.otherText.line).toBe(2);
  });

  it('limits the size of one document, and not of the file', () => {
    expect(split('{"a":1}\n'.repeat(100), 7, new DocumentSplitter(20))).toHaveLength(100);
    expect(() => split(`{}\n{\n${'"a":1,\n'.repeat(9)}`, 7, new DocumentSplitter(20))).toThrow('at line 2 is over');
  });
});
