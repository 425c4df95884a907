import type { Route } from '../model/finding.ts';

const MONTH = '(?:0[1-9]|1[0-2])';
const DAY = '[0-3]\\d';
/** `2024-08-06` or `20250929`, Cohere's `08-2024`, Gemini's `05-20`, OpenAI's `0613`, and Mistral's `2411`. */
const DATES = [`20\\d\\d-?${MONTH}-?${DAY}`, `${MONTH}-20\\d\\d`, `${MONTH}-?${DAY}`, `2\\d${MONTH}`];
const SNAPSHOT = new RegExp(`(?<=.)[-@:](?:${DATES.join('|')}|latest)$|(?<=gemini-\\d.*)-00\\d$`);

/**
 * A route's model as a label for Prometheus or Alertmanager. A failure names the model that was asked for, and an answer
 * names its snapshot, so the snapshot is left out: a query or a silence for `gpt-4o` must match both.
 */
export function modelLabel({ model }: Route): string {
  return model.replace(SNAPSHOT, '');
}
