// The real Alertmanager and Prometheus. Those on the PATH are used, and otherwise Debian's, unpacked into .cache/.
import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { freeAddresses, ROOT, startProcess } from '../support/process.mjs';

const UNPACKED = join(ROOT, '.cache/prometheus-stack');
/** Debian's Alertmanager does not start unless its templates are at this very path. */
const TEMPLATES = '/usr/share/prometheus/alertmanager';

const runs = (command) => spawnSync(command, ['--version']).status === 0;

/** Installing the packages would start their services, on every interface. Unpacking them starts nothing. */
function unpack() {
  if (existsSync(UNPACKED)) return;
  if (!runs('apt-get')) throw new Error('These tests need apt-get, or alertmanager, amtool, prometheus and promtool.');
  const draft = `${UNPACKED}.${process.pid}`;
  mkdirSync(draft, { recursive: true });
  const options = { cwd: draft, stdio: 'pipe' };
  const download = ['download', 'prometheus-alertmanager', 'prometheus'];
  if (spawnSync('apt-get', download, options).status !== 0) {
    execFileSync('apt-get', ['update'], options);
    execFileSync('apt-get', download, options);
  }
  const extract = () => {
    for (const name of readdirSync(draft).filter((one) => one.endsWith('.deb'))) {
      execFileSync('dpkg-deb', ['--extract', name, '.'], options);
      rmSync(join(draft, name));
    }
  };
  extract();
  // Later Debian releases have it in a package of its own.
  if (!existsSync(join(draft, 'usr/bin/promtool'))) execFileSync('apt-get', ['download', 'promtool'], options);
  extract();
  renameSync(draft, UNPACKED);
}

function find(...names) {
  const found = names.find(runs);
  if (found) return found;
  unpack();
  return join(UNPACKED, 'usr/bin', names.at(-1));
}

export function findTools() {
  const alertmanager = find('alertmanager', 'prometheus-alertmanager');
  if (alertmanager.startsWith(UNPACKED) && !existsSync(join(TEMPLATES, 'default.tmpl'))) {
    try {
      cpSync(join(UNPACKED, TEMPLATES), TEMPLATES, { recursive: true });
    } catch (cause) {
      throw new Error(`Cannot write to ${TEMPLATES}. Run this once as root, or put alertmanager on the PATH.`, {
        cause,
      });
    }
  }
  return { alertmanager, amtool: find('amtool'), prometheus: find('prometheus'), promtool: find('promtool') };
}

/** Runs on loopback for the current test, in a folder that holds `files`. */
async function startServer(command, flags, files, headers) {
  const cwd = mkdtempSync(join(tmpdir(), 'on-call-'));
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  const [host] = await freeAddresses(1);
  const args = ['--config.file=config.yml', `--web.listen-address=${host}`, ...flags];
  const running = await startProcess(command, args, { cwd, ready: /Listening on/ });
  onTestFinished(() => running.stop().then(() => rmSync(cwd, { recursive: true })));
  const url = `http://${host}`;
  await vi.waitUntil(async () => (await fetch(`${url}/-/ready`, { headers })).ok, { timeout: 30_000 });
  return { host, url, get: async (path) => (await fetch(url + path, { headers })).json() };
}

/** `login` is `{ user, password, bcrypt }`. Clustering is off. */
export async function startAlertmanager({ alertmanager }, config, login) {
  const web = login ? { basic_auth_users: { [login.user]: login.bcrypt } } : {};
  const headers = login && { authorization: `Basic ${btoa(`${login.user}:${login.password}`)}` };
  const flags = ['--cluster.listen-address=', '--storage.path=data', '--web.config.file=web.yml'];
  const server = await startServer(
    alertmanager,
    flags,
    { 'config.yml': config, 'web.yml': JSON.stringify(web) },
    headers,
  );
  return { ...server, alerts: () => server.get('/api/v2/alerts') };
}

/** Scrapes `target` every second, and evaluates the shipped rules as often. */
export async function startPrometheus({ prometheus }, target) {
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: [join(ROOT, 'examples/on-call/prometheus-rules.yml')],
    scrape_configs: [{ job_name: 'fallback-alert', static_configs: [{ targets: [target] }] }],
  };
  const server = await startServer(prometheus, ['--storage.tsdb.path=data'], { 'config.yml': JSON.stringify(config) });

  /** The values of an instant query, by the values of these labels. */
  async function query(expression, ...labels) {
    const { data } = await server.get(`/api/v1/query?query=${encodeURIComponent(expression)}`);
    const nameOf = (metric) => labels.map((label) => metric[label]).join(' ');
    return Object.fromEntries(data.result.map(({ metric, value }) => [nameOf(metric), Number(value[1])]));
  }
  await vi.waitUntil(async () => (await query('count_over_time(up[1m])'))[''] >= 2, { timeout: 60_000, interval: 250 });
  return { query };
}
