import { subscribe } from 'node:diagnostics_channel';
import { loadUndici } from '../../src/common/http/client.ts';

// Loading it takes real time, which no request shows yet.
await loadUndici();

const requests = new Set();
subscribe('undici:request:create', ({ request }) => request.path.endsWith('/redacted') && requests.add(request));
for (const end of ['trailers', 'error']) subscribe(`undici:request:${end}`, ({ request }) => requests.delete(request));

/** How many requests of the built-in channels are under way. Fake time should stand still while any is. */
export const sendsInFlight = () => requests.size;
