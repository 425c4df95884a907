import type { Status } from '../model/status.ts';
import { POLICY, statusPage } from '../status/page.ts';
import type { Page } from './http.ts';

const HEADERS = {
  'content-security-policy': `${POLICY}; frame-ancestors 'none'`,
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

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
