import { printable } from '../common/text.ts';
import type { Environment } from './source.ts';

const PREFIX = 'FALLBACK_ALERT_';

const SECRETS = 'TELEGRAM_BOT_TOKEN WEBHOOK_URL ALERTMANAGER_URL REDIS_URL BEARER_TOKEN FORWARD_HEADERS'.split(' ');
const ENGINE = `TELEGRAM_CHAT_ID TELEGRAM_API_URL THROTTLE_SECONDS ON JAEGER_URL PRIMARY EXPECTED_ROUTES SESSION_KEYS
  AGENT_KEYS PROVIDER_KEYS MODEL_KEYS STATE_DIR REDIS_PREFIX MAX_SESSIONS FLUSH_TIMEOUT_MS DEBUG`;
const SERVE = `LISTEN GRPC_LISTEN TLS_CERT_FILE TLS_KEY_FILE FORWARD FORWARD_TRACES FORWARD_CA_FILE
  FORWARD_CERT_FILE FORWARD_KEY_FILE SPOOL_MAX_MIB`;
const HERMES_PLUGIN = 'ENDPOINT';

/** Every variable that any part reads, without its prefix. The parts often share one environment file. */
const KNOWN = [
  ...SECRETS.flatMap((name) => [name, `${name}_FILE`]),
  ...[ENGINE, SERVE, HERMES_PLUGIN].join(' ').split(/\s+/),
];

/** Kubernetes gives every pod these for each Service, so also for one named `fallback-alert` or `fallback-alert-redis`. */
const SERVICE_LINK = /_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_PROTO|_PORT|_ADDR)?)$/;
const SERVICE_ADDRESS = /^(tcp|udp|sctp):\/\//;

/** A warning for each variable that has our prefix and that nothing reads. None quotes a value. */
export function unknownVariables(env: Environment): string[] {
  return Object.keys(env)
    .filter((variable) => variable.startsWith(PREFIX) && !KNOWN.includes(variable.slice(PREFIX.length)))
    .filter((variable) => isSetByUser(variable, env[variable] ?? ''))
    .map((variable) => {
      // A line such as `NAME: secret` in an environment file puts the value in the name.
      const name = /^\w*/.exec(variable)?.[0] ?? '';
      const shown = printable(name === variable ? name : `${name}…`, 80);
      return `${shown} is not a setting, so it is ignored. The nearest is ${PREFIX}${nearest(name.slice(PREFIX.length))}.`;
    });
}

function isSetByUser(variable: string, value: string): boolean {
  if (SERVICE_LINK.test(variable) || (variable.endsWith('_PORT') && SERVICE_ADDRESS.test(value))) return false;
  return value.trim() !== '';
}

/** By the share of letter pairs in common, which forgives a missing word as well as a slip of the finger. */
function nearest(name: string): string {
  const wanted = pairsOf(name.toUpperCase());
  const likeness = (known: string): number => {
    const pairs = pairsOf(known);
    return [...pairs].filter((pair) => wanted.has(pair)).length / (pairs.size + wanted.size);
  };
  return KNOWN.reduce((best, known) => (likeness(known) > likeness(best) ? known : best));
}

function pairsOf(name: string): Set<string> {
  const padded = `_${name}_`;
  return new Set(Array.from({ length: padded.length - 1 }, (_, index) => padded.slice(index, index + 2)));
}
