// An app with the built processor, set up by the environment, that does what its parent's messages say. A message with
// `worker` is for the cluster worker or the worker thread of that name, which is started on first use.
import cluster from 'node:cluster';
import { once } from 'node:events';
import { parentPort, Worker } from 'node:worker_threads';
import { FallbackAlertProcessor } from '../../dist/index.mjs';
import { startAgent } from '../support/agent.mjs';

const found = [];
const { provider, turn } = startAgent(FallbackAlertProcessor, { onFinding: ({ kind }) => found.push(kind) });
const workers = new Map();
const post = (port, message) => (port.postMessage ?? port.send).call(port, message);

async function reply(port) {
  return (await once(port, 'message'))[0];
}

async function handle({ worker: name, ...message }) {
  if (name === undefined) {
    if (message.calls) turn(message.session, message.calls);
    if (message.flush !== false) await provider.forceFlush();
    return found.splice(0);
  }
  if (!workers.has(name)) {
    workers.set(name, process.env.WORKERS === 'threads' ? new Worker(new URL(import.meta.url)) : cluster.fork());
    await reply(workers.get(name));
  }
  const worker = workers.get(name);
  if (!message.kill) {
    post(worker, message);
    return reply(worker);
  }
  await Promise.all([once(worker, 'exit'), worker.terminate?.() ?? worker.process.kill('SIGKILL')]);
  return [];
}

const parent = parentPort ?? process;
parent.on('message', async (message) => post(parent, await handle(message)));
post(parent, 'ready');
