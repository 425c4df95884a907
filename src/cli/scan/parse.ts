import { messageOf, parseJson } from '../../common/text.ts';

/** One JSON object, or why there is none, with the line that it starts or breaks on. A problem never quotes the text. */
export type Document =
  { readonly line: number; readonly value: unknown } | { readonly line: number; readonly problem: string };

/** A string, or one of the numbers that Python writes as bare words although JSON has none. */
const STRING_OR_WORD = /"[^"\\]*(?:\\.[^"\\]*)*"|(NaN|-?Infinity)/g;

/** Parses an object that starts on `line`. */
export function parseDocument(json: string, line: number): Document {
  try {
    return { line, value: JSON.parse(json) };
  } catch (error) {
    const value = parseJson(json.replace(STRING_OR_WORD, (match, word) => (word ? `"${word}"` : match)));
    if (value !== undefined) return { line, value };
    const at = mistakeIn(json, messageOf(error));
    return { line: line + json.slice(0, at).split('\n').length - 1, problem: `not valid JSON${causeAt(json, at)}` };
  }
}

/** The parser gives a position, or else quotes the ten characters on each side. A quote may be part of a prompt. */
function mistakeIn(json: string, message: string): number {
  const quoted = /\.\.\."(.+)"(?:\.\.\.)? is not valid JSON$/s.exec(message)?.[1];
  if (quoted && json.includes(quoted)) return json.indexOf(quoted) + 10;
  return Number(/ JSON at position (\d+)[^"]*$/.exec(message)?.[1] ?? 0);
}

function causeAt(json: string, at: number): string {
  const closes = json[at] === '}' || json[at] === ']';
  return closes && json.slice(0, at).trimEnd().endsWith(',') ? ': a comma comes before a closing bracket' : '';
}
