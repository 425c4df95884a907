import type { IncomingMessage } from 'node:http';
import type { Status } from '../model/status.ts';
import { POLICY, statusPage } from '../status/page.ts';
import { isLoopback } from './address.ts';
import { Refusal } from './exchange.ts';
import type { Page } from './http.ts';
import type { Receiver } from './receiver.ts';
import type { ServeSettings } from './settings.ts';

const HEADERS = {
  'content-security-policy': `${POLICY}; frame-ancestors 'none'`,
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

/** The challenges of a page. The first makes a browser ask for a password. */
export const LOGINS = ['Basic realm="fallback-alert", charset="UTF-8"', 'Bearer'];

/** `/` and `/status`. */
export function statusPages(read: () => Promise<Status>): [path: string, page: Page][] {
  const page = (type: string, render: (status: Status) => string): Page => ({
    get: async () => ({ status: 200, headers: { ...HEADERS, 'content-type': type }, body: render(await read()) }),
  });
  return [
    ['/', page('text/html; charset=utf-8', (status) => statusPage(status, 'live'))],
    ['/status', page('application/json', (status) => `${JSON.stringify(status)}\n`)],
  ];
}

/** Why a request may not read a page, if it may not. A browser gives the token as the password of any user. */
export function refuseReader(
  { headers: { authorization, host } }: IncomingMessage,
  { token, listen }: ServeSettings,
  receiver: Receiver,
): Refusal | undefined {
  if (token !== undefined) {
    const login = /^basic +(.*)$/i.exec(authorization ?? '')?.[1];
    const password = login && String(Buffer.from(login, 'base64')).replace(/^[^:]*:/, '');
    return receiver.authorize(password ? `Bearer ${password}` : authorization);
  }
  // A web site can point its own name at 127.0.0.1, and its script may then read whatever answers there.
  if (host === undefined || !isLoopback(listen.host) || isLoopback(host.replace(/:\d+$/, ''))) return undefined;
  return new Refusal(
    403,
    'The Host must be localhost or a loopback address. To use another name, set FALLBACK_ALERT_BEARER_TOKEN.',
  );
}
