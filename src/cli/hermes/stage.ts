import { once } from 'node:events';
import { fstatSync, ftruncateSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { type IncomingMessage, request } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Server, startServer } from '../../collector/server.ts';
import { resolveConfig } from '../../config/resolve.ts';
import { createStage } from '../../engine/stage.ts';
import { privateServeSettings } from './serve-settings.ts';
import { hasClient, requestsIn } from './shared-folder.ts';

const POLL_MS = 250;
const MAX_LOG_BYTES = 1_000_000;
const RETRYABLE = [429, 502, 503, 504];
const STANDARD_ERROR = 2;

/** The stage that the Hermes plugin runs. It lives until the last Hermes process has gone, or it is told to stop. */
export async function runStage(folder: string, settingsId: string): Promise<number> {
  const stateDir = process.env.FALLBACK_ALERT_STATE_DIR?.trim() || join(folder, 'state');
  const config = resolveConfig({ stateDir, logger: { warn: writeLog, debug: writeLog } });
  const { log } = config;
  const { settings, problems } = privateServeSettings(config.stateDir);
  for (const problem of problems) log.warn(`${problem} Traces are not forwarded.`);
  const stop = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) process.on(signal, () => stop.abort());

  /** Returns false if the server asked for one of the requests to be tried later. */
  async function takeRequests(server: Server): Promise<boolean> {
    for (const file of requestsIn(folder)) {
      if (stop.signal.aborted || !(await post(file, server, settings.token))) return false;
      await rm(file, { force: true });
    }
    return true;
  }

  writeLog(`[fallback-alert] The stage has started, as process ${process.pid}.`);
  let caughtUp = false;
  do {
    const server = await startServer(settings, (onMarker) => createStage(config, onMarker), log);
    try {
      while (!stop.signal.aborted && hasClient(folder, settingsId)) {
        await takeRequests(server);
        await sleep(POLL_MS);
      }
      caughtUp = await takeRequests(server);
    } finally {
      await server.close();
    }
    // A command that ran while the last alerts were going out found the lock held, and started no stage.
  } while (!stop.signal.aborted && (hasClient(folder, settingsId) || (caughtUp && requestsIn(folder).length > 0)));
  writeLog('[fallback-alert] The stage has stopped.');
  return 0;
}

/** Returns whether the file is done with: taken, or refused for good. The server logs why it refuses. */
async function post(file: string, { http }: Server, token: string | undefined): Promise<boolean> {
  const body = await readFile(file);
  const headers = { 'content-type': 'application/json', authorization: `Bearer ${token}` };
  const sent = request({ ...http, method: 'POST', path: '/v1/traces', headers, agent: false }).end(body);
  const [response] = (await once(sent, 'response')) as [IncomingMessage];
  return !RETRYABLE.includes(response.resume().statusCode ?? 0);
}

/** Standard error is the log file, opened for appending. It starts afresh when it is full. */
function writeLog(message: string): void {
  if (fstatSync(STANDARD_ERROR).size > MAX_LOG_BYTES) ftruncateSync(STANDARD_ERROR);
  console.error(`${new Date().toISOString()} ${message}`);
}
