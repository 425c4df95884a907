// One conversation with a support agent, during which OpenAI starts to answer 429. Then trouble for many users.
import { randomInt } from 'node:crypto';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-http';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { BatchSpanProcessor, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { FallbackAlertProcessor } from 'otel-fallback-alert';
import { createAgent } from './agent.mjs';
import { createChat } from './chat.mjs';
import { playOutages } from './outage.mjs';
import { startProviders } from './providers.mjs';
import { heading, note, printAlert, printTree, say } from './screen.mjs';
import { readSettings } from './settings.mjs';
import { showStatus } from './status.mjs';
import { startTelegram } from './telegram.mjs';

const TURNS = [
  {
    title: 'All is well',
    user: 'Where is my order?',
    reply: 'It left the warehouse this morning.',
  },
  {
    title: 'OpenAI answers 429, so the agent falls back. Its card fails late, and text rescues the question',
    rateLimited: true,
    user: 'Can you change the delivery address?',
    ask: { question: 'Which address?', choices: ['Home', 'Office'] },
    card: 'fails late',
    reply: 'Done. It will go to your office.',
  },
  {
    title: 'Still on the fallback, which needs no second alert. The platform declines the next card',
    rateLimited: true,
    user: 'And refund the shipping, please.',
    ask: { question: 'Refund it where?', choices: ['Card', 'Store credit'] },
    card: 'declined',
    reply: 'I could not ask you how, so I have passed this to a colleague.',
  },
  {
    title: 'OpenAI is back',
    user: 'Thanks!',
    reply: 'You are welcome.',
  },
];

const { live, detect, exporting } = readSettings();
const providers = await startProviders();
const telegram = await startTelegram();
const recorded = new InMemorySpanExporter();

// This is all that an app adds. It reads the FALLBACK_ALERT_* variables, and a demo has nothing to keep for a next start.
const alerts = detect && new FallbackAlertProcessor({ stateDir: false, ...(!live && { telegram: telegram.options }) });

const exporter = exporting && new BatchSpanProcessor(new OTLPTraceExporter());
const tracing = new NodeTracerProvider({
  resource: resourceFromAttributes({ 'service.name': 'support-bot' }),
  spanProcessors: [alerts, new SimpleSpanProcessor(recorded), exporter].filter(Boolean),
});
tracing.register();

const agent = createAgent(providers.url);
const sessionId = `chat-${randomInt(10_000, 100_000)}`;

for (const [index, turn] of TURNS.entries()) {
  heading(`${index + 1}. ${turn.title}`);
  providers.play(turn);
  say('user', turn.user);
  say('agent', await agent.answer(turn.user, createChat(sessionId, turn.card)));

  // Alerts leave on their own. Flushing only keeps each one beside its turn on the screen.
  if (alerts) await alerts.forceFlush();
  printTree(recorded.getFinishedSpans());
  recorded.reset();
  for (const message of telegram.messages.splice(0)) printAlert(message);
}

try {
  if (exporter) await exporter.shutdown();
  if (exporting) note('The traces were exported. Look for the service support-bot.');
} catch (error) {
  console.error(`\nThe traces could not be exported: ${error.message || error.code}`);
  process.exitCode = 1;
}
// The outages run on a false clock, so they are kept out of the backend and out of a real chat.
if (detect && !live) await playOutages({ agent, providers, alerts, telegram });
if (alerts) await alerts.shutdown();

if (!detect) note('Detection was left to whatever receives the traces.');
else if (live) note('Unless a warning above says otherwise, the alerts are in your Telegram chat.');
else note('To get alerts in your own chat, set the two Telegram variables and run: npm run demo -- --live');
if (alerts) await showStatus(alerts);
providers.close();
telegram.close();
