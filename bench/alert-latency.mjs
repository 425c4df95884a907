// Prints the milliseconds from a failover span's end to its request reaching a local Bot API, for a process's first two
// alerts. The first is the slow one: its code has yet to be compiled.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { ANTHROPIC, createApp, OPENAI } from './app.mjs';

const server = createServer((request, response) => {
  request.resume().on('end', () => {
    server.emit('alert', performance.now());
    response.setHeader('content-type', 'application/json').end('{"ok":true,"result":{}}');
  });
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const apiUrl = `http://127.0.0.1:${server.address().port}`;
const app = createApp({ telegram: { botToken: '1:bench', chatId: 1, apiUrl }, channels: [] });
// No model answers sooner than this after an app starts.
await sleep(300);

const latencies = [];
for (const session of ['first', 'second']) {
  app.fail(OPENAI, session);
  const start = performance.now();
  app.call(ANTHROPIC, session);
  const [arrived] = await once(server, 'alert');
  latencies.push(arrived - start);
  await app.provider.forceFlush();
}
app.check();
await app.provider.shutdown();
server.close();
console.log(JSON.stringify(latencies));
