import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeEach } from 'vitest';

// A developer's own settings must not steer a test to a real chat, proxy or backend.
for (const name of Object.keys(process.env)) {
  if (/^(FALLBACK_ALERT_|OTEL_|OPENAI_|ANTHROPIC_|LANGSMITH_|LANGCHAIN_)/.test(name)) delete process.env[name];
}
delete process.env.ALL_PROXY;
delete process.env.all_proxy;
process.env.NO_PROXY = process.env.no_proxy = [process.env.NO_PROXY, '127.0.0.1', 'localhost'].filter(Boolean).join();
process.env.OTEL_NODE_RESOURCE_DETECTORS = 'none';

// Default state folders go here, also those of the processes that a test starts. No test finds another's state.
const stateHomes = mkdtempSync(join(tmpdir(), 'state-homes-'));
let homesGiven = 0;
function useNewStateHome() {
  process.env.XDG_STATE_HOME = join(stateHomes, String(homesGiven++));
}
useNewStateHome();
beforeEach(useNewStateHome);
afterAll(() => rmSync(stateHomes, { recursive: true, force: true, maxRetries: 3 }));
