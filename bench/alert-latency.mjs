// Prints the milliseconds from a failover span's end to its request reaching a local Bot API, for a process's first two
// alerts. The first is the slow one: it loads the HTTP client.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { ANTHROPIC, createApp, OPENAI } from './app.mjs';
import { startTelegram } from './telegram.mjs';

const { server, options } = await startTelegram();
const app = createApp(options);
// No model answers sooner than this after an app starts.
await sleep(300);

const latencies = {};
for (const session of ['first', 'second']) {
  app.fail(OPENAI, session);
  const start = performance.now();
  app.call(ANTHROPIC, session);
  const [arrived] = await once(server, 'alert');
  latencies[session] = arrived - start;
  await app.provider.forceFlush();
}
app.check();
await app.provider.shutdown();
server.close();
console.log(JSON.stringify(latencies));
