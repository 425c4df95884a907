// Sends an alert and a request of the app's own under Sentry, and prints all that Sentry would report.
import { TracerProvider } from '@opentelemetry/sdk-trace';
import * as Sentry from '@sentry/node';
import { FallbackAlertProcessor } from 'otel-fallback-alert';

const server = process.env.FALLBACK_ALERT_TELEGRAM_API_URL;
/** Not through the console, of which Sentry makes breadcrumbs. */
const print = (report) => process.stdout.write(JSON.stringify(report));
Sentry.init({
  dsn: `${server.replace('//', '//key@')}/1`,
  tracesSampleRate: 1,
  transport: () => ({ send: async (envelope) => ({ printed: print(envelope) }), flush: async () => true }),
  beforeBreadcrumb(breadcrumb) {
    print(breadcrumb);
    return breadcrumb;
  },
});

const provider = new TracerProvider({ spanProcessors: [new FallbackAlertProcessor()] });
function call(name, model) {
  const attributes = { 'gen_ai.provider.name': name, 'gen_ai.request.model': model, 'session.id': 's1' };
  return provider.getTracer('app').startSpan('chat', { attributes });
}

await Sentry.startSpan({ name: 'request' }, async () => {
  await (await fetch(`${server}/the-apps-own`)).text();
  call('openai', 'gpt-4o').setStatus({ code: 2, message: '429' }).end();
  call('anthropic', 'claude-sonnet-4-5').end();
  await provider.shutdown();
});
await Sentry.close();
