import { randomBytes } from 'node:crypto';
import { resolveServeSettings, type ServeSettings } from '../../collector/settings.ts';

/**
 * The user says only where to forward. The port is any free one on loopback, so it never collides, and the token never
 * leaves this process, so no other user of the machine can raise an alert.
 */
export function privateServeSettings(stateDir?: string): { settings: ServeSettings; problems: readonly string[] } {
  const forwarding = Object.entries(process.env).filter(([name]) => name.startsWith('FALLBACK_ALERT_FORWARD'));
  const env = { ...Object.fromEntries(forwarding), FALLBACK_ALERT_BEARER_TOKEN: randomBytes(24).toString('hex') };
  const flags = { listen: '127.0.0.1:0', 'grpc-listen': 'off', 'state-dir': stateDir };
  const { settings, problems } = resolveServeSettings(flags, env);
  // Unlike `serve`, it has nobody watching it start. So a mistake stops the forwarding, and the alerts go on.
  return { settings: problems.length > 0 ? { ...settings, forward: undefined } : settings, problems };
}
