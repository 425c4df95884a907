// An app whose primary and fallback both fail, and which then ends in the way that ENDING names.
import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { outage, turn } from './turn.mjs';

const atTopLevel = AsyncLocalStorage.snapshot();
const serve = () => setInterval(() => {}, 1000);
const fail = () => {
  throw new Error('no model answered');
};

function signal(name) {
  serve();
  process.kill(process.pid, name);
}

/** The app's own handler finishes a request, whose spans must not be lost, and lets the process run out. */
function handle(event, server = serve()) {
  process.once(event, () => {
    setTimeout(() => {
      turn('s2');
      process.exitCode = 7;
      clearInterval(server);
    }, 50);
  });
}

/** As Sentry and signal-exit do: they end the process only if no other handler seems to be in charge. */
function endIfAlone(event) {
  process.on(event, () => process.listenerCount(event) === 1 && process.exit(9));
  serve();
}

const endings = {
  'running out': () => {
    process.exitCode = 3;
  },
  'an uncaught error': () => [serve(), setTimeout(fail)],
  'two uncaught errors': () => [serve(), setTimeout(fail), setTimeout(fail)],
  'an unhandled rejection': () => [serve(), Promise.resolve().then(fail)],
  'an error at the top level': fail,
  SIGTERM: () => signal('SIGTERM'),
  SIGINT: () => signal('SIGINT'),
  'its own SIGTERM handler': () => [handle('SIGTERM'), process.kill(process.pid, 'SIGTERM')],
  'its own error handler': () => [handle('uncaughtException'), setTimeout(fail)],
  'its own error handler, once the alert is on its way': () => {
    handle('uncaughtException');
    subscribe('undici:request:bodySent', function failOnce() {
      unsubscribe('undici:request:bodySent', failOnce);
      atTopLevel(() => setTimeout(fail));
    });
  },
  'a deferring error handler': () => [endIfAlone('uncaughtException'), setTimeout(fail)],
  'a deferring SIGTERM handler': () => [endIfAlone('SIGTERM'), process.kill(process.pid, 'SIGTERM')],
  'an outage': outage,
  'process.exit': () => process.exit(4),
};

turn('s1', '529');
endings[process.env.ENDING]();
