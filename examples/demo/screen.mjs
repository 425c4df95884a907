import { styleText } from 'node:util';
import { SpanStatusCode } from '@opentelemetry/api';

const ENTITIES = { '&lt;': '<', '&gt;': '>', '&quot;': '"', '&amp;': '&' };
const OURS = /^(fallback\.(kind|reason|active)|clarify\.(?!ack_window))/;

const paint = (style, text) => (process.stdout.hasColors?.() ? styleText(style, text) : text);
const milliseconds = ([seconds, nanoseconds]) => seconds * 1e3 + nanoseconds / 1e6;

export function heading(text) {
  console.log(`\n${paint('bold', text)}\n`);
}

export function note(text) {
  console.log(`\n${text}`);
}

export function say(who, text) {
  console.log(`  ${paint('dim', who.padEnd(5))}  ${text.replace(/\n+/g, '\n         ')}`);
}

/** A `sendMessage` or `editMessageText` request, as the chat would show it. */
export function printAlert({ text, disable_notification: silent, message_id: edited, reply_parameters: reply }) {
  const how = [
    edited && 'the same message after its edits',
    reply && 'in reply to the opening',
    silent && 'without sound',
  ];
  const plain = text.replace(/<[^>]+>/g, '').replace(/&\w+;/g, (entity) => ENTITIES[entity] ?? entity);
  console.log(`\n  ${paint('cyan', ['╭─ Telegram', ...how].filter(Boolean).join(', '))}`);
  for (const line of plain.split('\n')) console.log(`  ${paint('cyan', '│')} ${line}`);
  console.log(`  ${paint('cyan', '╰─')}`);
}

/** The spans of one trace as the exporter got them, with the attributes that tell the story. */
export function printTree(spans) {
  const childrenOf = (id) =>
    spans
      .filter((span) => span.parentSpanContext?.spanId === id)
      .sort((a, b) => milliseconds(a.startTime) - milliseconds(b.startTime));

  function print(span, branch, indent) {
    const children = childrenOf(span.spanContext().spanId);
    const facts = [span.attributes['gen_ai.request.model'], `${Math.round(milliseconds(span.duration))} ms`];
    const error = span.status.code === SpanStatusCode.ERROR ? paint('red', ' ERROR') : '';
    console.log(`${branch}${span.name} ${paint('dim', facts.filter(Boolean).join(', '))}${error}`);
    for (const [key, value] of Object.entries(span.attributes)) {
      if (OURS.test(key)) console.log(`${indent}${children.length ? '│' : ' '} ${paint('yellow', `${key}=${value}`)}`);
    }
    for (const child of children) {
      const last = child === children.at(-1);
      print(child, indent + (last ? '└─ ' : '├─ '), indent + (last ? '   ' : '│  '));
    }
  }

  console.log();
  for (const root of childrenOf(undefined)) print(root, '  ', '  ');
}
