import { unescape as decode } from 'node:querystring';
import { isRecord, parseJson, printable } from '../common/text.ts';
import type { SendResult } from '../model/channel.ts';
import { type HttpReply, isTemporary } from './http.ts';

const HIDDEN = '<secret>';
/** Shorter parts of a URL, such as `v2` or `api`, are no secrets, and hiding them would garble the reply. */
const SHORTEST_SECRET = 4;
/** Nor are the words that these services put in every path, and in their errors too. */
const USUAL_SEGMENT = /^((web)?hooks?|services|incoming|slack|alerts?|alertmanager)$/;
/** A server may quote only a piece of a secret. A word this long is not in one by chance. */
const LONG_WORD = /[\w-]{8,}/g;

/**
 * What a reply other than a success means, in the server's own words. `url` is the one that the user set, whose secrets
 * are never quoted. `advice` says what to do if trying again will not help.
 */
export function refusalOf({ status, text, retryAfterMs }: HttpReply, url: URL, advice: string): SendResult {
  const words = printable(withoutSecrets(wordsOf(text), url).replace(/\s+/g, ' ').trim());
  const reason = words ? `It answered HTTP ${status}: "${words}".` : `It answered HTTP ${status}.`;
  if (isTemporary(status)) return { status: 'retry', reason, afterMs: retryAfterMs };
  const redirect = status >= 300 && status < 400 ? ' Redirects are not followed.' : '';
  return { status: 'rejected', reason: `${reason}${redirect} ${advice}` };
}

/** The message in a JSON error, the title of a web page, or else the whole text. */
function wordsOf(text: string): string {
  if (text.trimStart().startsWith('<')) return /<title>([^<]*)<\/title>/i.exec(text)?.[1] ?? '';
  const json = parseJson(text);
  if (json === undefined) return text;
  const error = isRecord(json) && isRecord(json.error) ? json.error : json;
  const said = isRecord(error) ? [error.message, error.description, error.detail, error.error] : [error];
  // Writing the JSON anew undoes any escapes that would disguise a secret.
  return said.find((one) => typeof one === 'string') ?? JSON.stringify(json);
}

function withoutSecrets(text: string, { username, password, pathname, search }: URL): string {
  const login = username || password ? Buffer.from(decode(`${username}:${password}`)).toString('base64') : '';
  const values = search.split(/[?&]/).map((pair) => pair.slice(pair.indexOf('=') + 1));
  const segments = pathname.split('/').filter((segment) => !USUAL_SEGMENT.test(segment));
  const parts = [username, login, ...segments, ...values].filter((part) => part.length >= SHORTEST_SECRET);
  const secrets = [password, ...parts]
    .flatMap((part) => [part, decode(part), encodeURIComponent(part), encodeURIComponent(decode(part))])
    .filter(Boolean)
    .sort((a, b) => b.length - a.length);
  if (secrets.length === 0) return text;
  const anySecret = new RegExp(secrets.map((secret) => secret.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&')).join('|'), 'gi');
  return text
    .replace(anySecret, HIDDEN)
    .replace(LONG_WORD, (word) => (secrets.some((secret) => secret.includes(word)) ? HIDDEN : word));
}
