import type { Alert } from '../model/channel.ts';

export function alertText({ title, fields, traces }: Alert): string {
  const details = fields.map(({ label, value }) => `${label}: ${value}`);
  return [title, ...details, ...traces.map(({ id, url }) => `Trace: ${url ?? id}`)].join('\n');
}
