import type { FindingKind } from '../../model/finding.ts';
import type { Topic } from '../report.ts';

interface Words {
  readonly kind: FindingKind;
  readonly icon: string;
  readonly title: string;
  /** Follows "12 more sessions" in a summary. */
  readonly did: string;
  /** Names it in a backlog, where its kind says too little. */
  readonly gist?: string;
  /** Labels the time that it has lasted. */
  readonly lasted?: string;
  readonly silent?: true;
}

export const WORDS: Record<Topic, Words> = {
  failover: {
    kind: 'failover',
    icon: '⚠️',
    title: 'Failover: a call failed, and another route answered',
    did: 'failed over',
  },
  reroute: {
    kind: 'reroute',
    icon: '⚠️',
    title: 'Reroute: another model answered than the one asked for',
    did: 'got rerouted',
  },
  switch: {
    kind: 'switch',
    icon: '⚠️',
    title: 'Switch: a session moved to another route, with no failure seen',
    did: 'switched route',
  },
  exhausted: {
    kind: 'exhausted',
    icon: '🚨',
    title: 'Exhausted: the fallback failed too',
    did: 'ran out of fallbacks',
  },
  recovery: {
    kind: 'recovery',
    icon: '✅',
    title: 'Recovery: the primary answers again',
    did: 'recovered',
    lasted: 'Fallback lasted',
    silent: true,
  },
  undelivered: {
    kind: 'clarify',
    icon: '🚨',
    title: 'Question undelivered: the user was never asked',
    did: 'had a question go undelivered',
    gist: 'question undelivered',
  },
  rescued: {
    kind: 'clarify',
    icon: '⚠️',
    title: 'Question rescued: its card failed, so it was sent as text',
    did: 'had a question rescued by text',
    gist: 'question rescued',
  },
  routine: {
    kind: 'switch',
    icon: 'ℹ️',
    title: 'Routine switch: both routes answer, so this is mentioned once a day',
    did: 'about routine switches',
    gist: 'routine switch',
    silent: true,
  },
  stopped: {
    kind: 'switch',
    icon: '⚠️',
    title: 'Route stopped answering, while the other carries on',
    did: 'about routes that stopped answering',
    gist: 'route stopped answering',
    lasted: 'Silent for',
  },
  resumed: {
    kind: 'switch',
    icon: '✅',
    title: 'Route answers again',
    did: 'about routes that answer again',
    gist: 'route answers again',
    lasted: 'Was silent for',
    silent: true,
  },
};
