import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { addressLabel, isLoopback } from '../collector/address.ts';
import { type Server, startServer } from '../collector/server.ts';
import { resolveServeSettings, type ServeSettings, serveFlags } from '../collector/settings.ts';
import { warnOfStranded } from '../collector/spool/spool.ts';
import type { Config } from '../config/resolve.ts';
import { type Program, stateHome } from '../config/state-folder.ts';
import { createStage } from '../engine/stage.ts';
import { keepHeapSmall } from './heap.ts';
import { configFromFlags, settingFlags, settingsUsage, UsageError } from './settings.ts';

export const usage = `Usage: fallback-alert serve [--listen HOST:PORT] [--grpc-listen HOST:PORT] [--forward URL]

Takes OTLP, sends alerts, and forwards the spans with their annotations.

Server (each flag beats its variable, such as FALLBACK_ALERT_GRPC_LISTEN):
  --listen HOST:PORT        OTLP/HTTP, the status page, /status, /healthz and /metrics; default 127.0.0.1:4318
  --grpc-listen HOST:PORT   OTLP/gRPC, or "off"; default 127.0.0.1:4317, and off once --listen is set
  --tls-cert-file FILE      serve both over TLS, with this certificate
  --tls-key-file FILE       and this key
  --forward URL             the OTLP/HTTP base URL to forward to; without it, only alert
  --forward-traces URL      the exact URL for traces, beside --forward or in its place
  --forward-ca-file FILE    the certificates to trust there
  --forward-cert-file FILE  a client certificate to show there
  --forward-key-file FILE   and its key
  --state-dir FOLDER        where to keep state and spooled requests, or "off"; default: in your user's state folder
  --spool-max-mib N         the spool's limit, or 0 to spool nothing new; default 1024

Secrets (variables only; add _FILE to the name to read one from a file):
  FALLBACK_ALERT_BEARER_TOKEN     the token that clients must send
  FALLBACK_ALERT_FORWARD_HEADERS  headers for the upstream: name=value,name=value

${settingsUsage}`;

export async function run(args: string[]): Promise<number> {
  const { values, positionals } = parseArgs({
    args,
    options: { ...serveFlags, ...settingFlags },
    allowPositionals: true,
  });
  // Node's own error would quote it, and it is often a URL with a key.
  if (positionals.length > 0) throw new UsageError('serve takes only flags. Name the upstream with --forward.');
  const { settings, problems } = resolveServeSettings(values);
  if (problems.length > 0) throw new UsageError(problems.join(' '));
  const config = await configFromFlags(values, { stateDir: values['state-dir'] }, process.env, programOf(settings));
  const { stateDir, log } = config;

  keepHeapSmall(100, 'growing');
  const server = await startServer({ ...settings, stateDir }, (onMarker) => createStage(config, onMarker), log);
  // Later signals are ignored: a terminal and a wrapper such as npx each send one, and the drain has its own limit.
  const stopped = new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
  console.log(`[fallback-alert] ${summary(server, settings, config)}`);
  if (!settings.token && [server.http, server.grpc].some((address) => address && !isLoopback(address.host))) {
    log.warn('Anyone who can reach this server can raise alerts. FALLBACK_ALERT_BEARER_TOKEN prevents that.');
  }
  // A change of address or of destination gives another default folder.
  for (const other of await defaultFolders()) if (other !== stateDir) await warnOfStranded(other, log);
  await stopped;
  await server.close();
  return 0;
}

/**
 * The address tells a stage from its neighbours, and stays the same when a wrong upstream is put right, so the spool is
 * found again. Port 0 tells nothing.
 */
function programOf({ listen, forward }: ServeSettings): Program {
  return {
    kind: 'serve',
    identity: [addressLabel(listen), listen.port === 0 ? forward?.urls.traces?.href : undefined],
  };
}

async function defaultFolders(): Promise<string[]> {
  const home = stateHome();
  if (home === undefined) return [];
  const names = await readdir(home).catch(() => []);
  return names.filter((name) => name.startsWith('serve-')).map((name) => join(home, name));
}

function summary({ http, grpc, spoolPath }: Server, { tls, forward }: ServeSettings, config: Config): string {
  const chats = config.telegram?.chats.map(({ id, threadId }) => (threadId ? `${id}:${threadId}` : id));
  const webhooks = config.webhookUrls.length;
  const channels = [
    ...(chats ? [`Telegram (${chats.join(', ')})`] : []),
    ...(webhooks > 0 ? [webhooks === 1 ? 'a webhook' : `${webhooks} webhooks`] : []),
    ...(config.alertmanagerUrls.length > 0 ? ['Alertmanager'] : []),
  ];
  // A path or a query may hold a key.
  const upstreams = [...new Set(Object.values(forward?.urls ?? {}).map(({ origin }) => origin))].join(' and ');
  return [
    `Listening on ${tls ? 'https' : 'http'}://${addressLabel(http)} (OTLP/HTTP)`,
    grpc ? ` and ${addressLabel(grpc)} (OTLP/gRPC). ` : ', with gRPC off. ',
    forward ? `Forwarding to ${upstreams}${spoolPath ? ` with a spool in ${spoolPath}` : ''}. ` : 'Not forwarding. ',
    channels.length > 0
      ? `Alerting to ${channels.join(' and ')}.`
      : 'Not alerting: no chat, webhook or Alertmanager is set.',
  ].join('');
}
