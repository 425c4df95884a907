// A user's machine: Hermes from PyPI, a home for it, the plugin from the packed package, and stand-ins all around.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { expect, vi } from 'vitest';
import { ROOT } from '../../support/process.mjs';
import { startTelegram } from '../../support/telegram.ts';
import { startUpstream } from '../../support/upstream.ts';
import { installPython } from '../peers.mjs';
import { BOT_TOKEN, startBotApi, USER } from './bot-api.ts';
import { API_KEY, PRIVATE, type Script, startModels } from './models.ts';
import { startNamespace } from './namespace.ts';

export const PRIMARY = 'deepseek-v4-pro';
export const FALLBACK = 'llama-4-maverick';
/** A command that Hermes asks leave for. There is no such folder. */
export const APPROVE = ['terminal', { command: `rm -rf ./${PRIVATE}-folder` }];
export const NO_FALLBACK = { fallback_providers: [] };
export const CAUSE_IS_KEY = /: auth\b/;

const exec = promisify(execFile);

/** Hermes takes seconds to start on an idle machine, so this limit is far beyond what anything should need. */
export const eventually = <T>(check: () => T) => vi.waitFor(check, { timeout: 120_000, interval: 100 });

/** What a person reads in an alert. */
export const fieldsOf = ({ title, fields }) =>
  [title, ...fields.map(({ label, value }) => `${label}: ${value}`)].join('\n');

/** Hermes's settings: stand-ins for every server, nothing fetched, and one attempt at each model. */
function configFor(modelsUrl: string, botUrl: string) {
  return {
    model: { provider: 'deepseek', default: PRIMARY, base_url: `${modelsUrl}/v1`, context_length: 128_000 },
    fallback_providers: [{ provider: 'custom', model: FALLBACK, base_url: `${modelsUrl}/spare/v1`, api_key: API_KEY }],
    agent: { api_max_retries: 1, environment_probe: false },
    platform_toolsets: Object.fromEntries(
      ['cli', 'telegram', 'cron'].map((platform) => [
        platform,
        ['clarify', 'todo', 'delegation', 'memory', 'terminal'],
      ]),
    ),
    // An address here stops Hermes from looking Telegram's up. HERMES_TELEGRAM_DISABLE_FALLBACK_IPS keeps it unused.
    platforms: { telegram: { extra: { base_url: `${botUrl}/bot`, fallback_ips: ['149.154.167.220'] } } },
    approvals: { mode: 'manual', timeout: 600 },
    auxiliary: { title_generation: { enabled: false } },
    model_catalog: { enabled: false },
    curator: { enabled: false },
    updates: { check: false },
    security: { tirith_enabled: false, allow_lazy_installs: false },
  };
}

export type Site = Awaited<ReturnType<typeof startSite>>;

/** With `mainBranch`, the `hermes` command is main_branch.py. */
export async function startSite({ requirements = 'test/interop/hermes/requirements.txt', mainBranch = false } = {}) {
  const python = await installPython(requirements);
  const scratch = mkdtempSync(join(tmpdir(), 'hermes-'));
  const [home, bin] = [join(scratch, 'my hermes'), join(scratch, 'bin')];
  for (const folder of [home, bin]) mkdirSync(folder);
  // The environment was moved after it was made, so its scripts' first lines are out of date.
  const script = mainBranch ? join(ROOT, 'test/interop/hermes/main_branch.py') : join(dirname(python), 'hermes');
  writeFileSync(join(bin, 'hermes'), `#!/bin/sh\nexec '${python}' '${script}' "$@"\n`, { mode: 0o755 });

  const namespace = await startNamespace();
  const [models, bot, telegram, webhook] = await Promise.all([
    startModels(),
    startBotApi(),
    startTelegram({ rateLimits: false }),
    startUpstream(),
  ]);
  await namespace.admit(models.url, bot.url, telegram.url, webhook.url);

  const config = configFor(models.url, bot.url);
  let variables: Record<string, string> = {
    DEEPSEEK_API_KEY: API_KEY,
    DEEPSEEK_BASE_URL: `${models.url}/v1`,
    TELEGRAM_BOT_TOKEN: BOT_TOKEN,
    TELEGRAM_ALLOWED_USERS: String(USER),
    TELEGRAM_HOME_CHANNEL: String(USER),
    HERMES_TELEGRAM_DISABLE_FALLBACK_IPS: '1',
    HERMES_TELEGRAM_HTTP_READ_TIMEOUT: '120',
    HERMES_STREAM_RETRIES: '0',
  };
  // As for a service, Node is not on Hermes's PATH, unless it is the system's own.
  const env = { HOME: scratch, HERMES_HOME: home, PATH: `${bin}:/usr/bin:/bin`, LANG: 'C.UTF-8' };
  const bots = [bot];
  const withNode = { ...env, PATH: `${bin}:${process.env.PATH}`, npm_config_update_notifier: 'false' };
  let stories = 0;
  let earlierAlerts = 0;
  /** An earlier story's incident may be resolved minutes later. */
  const isEarlier = (body) => Number(/story-(\d+)/.exec(body)?.[1]) < stories;
  const alerts = () =>
    webhook.requests.slice(earlierAlerts).flatMap(({ body }) => (isEarlier(body) ? [] : [JSON.parse(body).alert]));
  const gateways = new Set<() => Promise<unknown>>();

  function setVariables(more: Record<string, string>) {
    variables = { ...variables, ...more };
    writeVariables(home, variables);
  }
  const writeConfig = (sections: object) => writeFileSync(join(home, 'config.yaml'), JSON.stringify(sections));
  function inside(command: string, args: string[], options = {}) {
    const running = exec(...namespace.enter(command, args), { cwd: scratch, env, ...options });
    running.child.stdin.end();
    return running;
  }
  /** The ids of the processes that run this home's stage. */
  const stages = () =>
    readdirSync('/proc')
      .filter((pid) => /^\d+$/.test(pid) && commandLineOf(pid).includes(`\0stage\0${home}/`))
      .map(Number);

  setVariables({});
  writeConfig(config);

  return {
    ...{ home, bin, python, models, telegram, namespace, inside, setVariables, stages },
    /** The settings that send alerts to the Telegram stand-in, and as JSON to `alerts`. */
    alertVariables: { ...telegram.env, FALLBACK_ALERT_WEBHOOK_URL: webhook.url },
    /** The alerts of the present story. */
    alerts,
    kinds: () => alerts().map(({ kind }) => kind),
    allAlerts: () => webhook.requests.map(({ body }) => String(body)),
    hermes: (...args: string[]) => inside('hermes', args),
    npxInClone: (...args: string[]) =>
      inside('npx', ['--offline', 'fallback-alert', ...args], { cwd: ROOT, env: withNode }),
    /** The built command, with no package to install. */
    cli: (...args: string[]) => inside(process.execPath, [join(ROOT, 'dist/cli.mjs'), ...args]),
    /** Alerts are grouped and throttled within an environment, so each story gets a new one. */
    newStory() {
      setVariables({ OTEL_RESOURCE_ATTRIBUTES: `deployment.environment.name=story-${++stories}` });
      earlierAlerts = webhook.requests.length;
    },
    stageExits: () => eventually(() => expect(stages()).toEqual([])),
    /** Runs a story with the primary's key gone, and with these changes to Hermes's settings. */
    async withoutKey<T>(changes, story: () => Promise<T>) {
      this.configure(changes);
      setVariables({ DEEPSEEK_API_KEY: '' });
      try {
        return await story();
      } finally {
        this.configure();
        setVariables({ DEEPSEEK_API_KEY: API_KEY });
      }
    },
    async createJob(prompt: string, ...flags: string[]) {
      const { stdout } = await inside('hermes', ['cron', 'create', 'every 1h', prompt, ...flags]);
      return /Created job: (\w+)/.exec(stdout)[1];
    },
    /** Writes config.yaml afresh, with the plugin enabled and these settings on top of the usual ones. */
    configure(changes: Record<string, object> = {}) {
      const changed = Object.entries(changes).map(([name, section]) => [
        name,
        Array.isArray(section) ? section : { ...config[name], ...section },
      ]);
      writeConfig({ ...config, plugins: { enabled: ['fallback-alert'] }, ...Object.fromEntries(changed) });
    },
    /** What the plugin and its stage have logged. */
    log: () =>
      ['logs/agent.log', 'fallback-alert/stage.log']
        .flatMap((name) => (existsSync(join(home, name)) ? readFileSync(join(home, name), 'utf8').split('\n') : []))
        .filter((line) => line.includes('[fallback-alert]')),

    /** Installs the packed package in a folder, calls `use` with a way to run its command, and deletes the folder. */
    async withPackage<T>(use: (npx: (...args: string[]) => ReturnType<typeof inside>) => Promise<T>): Promise<T> {
      const cwd = mkdtempSync(join(scratch, 'app-'));
      await exec('npm', ['pack', '--pack-destination', cwd], { cwd: ROOT });
      const [tarball] = readdirSync(cwd);
      writeFileSync(join(cwd, 'package.json'), '{"private":true}');
      await exec('npm', ['install', '--no-audit', '--prefer-offline', `./${tarball}`], { cwd });
      try {
        return await use((...args) => inside('npx', ['--no', 'fallback-alert', ...args], { cwd, env: withNode }));
      } finally {
        rmSync(cwd, { recursive: true });
      }
    },

    /** A profile with the usual settings, these variables, and a bot of its own, which is returned. */
    async addProfile(name: string, own: Record<string, string> = {}) {
      const token = `${bots.length}${BOT_TOKEN}`;
      const ownBot = await startBotApi(token);
      bots.push(ownBot);
      await namespace.admit(ownBot.url);
      const folder = join(home, 'profiles', name);
      mkdirSync(folder, { recursive: true });
      writeFileSync(join(folder, 'config.yaml'), JSON.stringify(configFor(models.url, ownBot.url)));
      writeVariables(folder, { ...variables, TELEGRAM_BOT_TOKEN: token, ...own });
      return ownBot;
    },

    /** A new Telegram chat with the gateway. */
    openChat(withBot = bot) {
      const chat = withBot.openChat();
      async function say(text: string, answer: string) {
        const from = chat.texts.length;
        chat.say(text);
        await eventually(() => expect(chat.texts.slice(from).join()).toContain(answer));
      }
      return Object.assign(chat, {
        until: say,
        /** Returns once Hermes has replied, or has said that it cannot. */
        async turn(script: Script = {}) {
          const scripted = models.script(script);
          await say(scripted.prompt, script.fail?.[FALLBACK] ? 'provider failed' : scripted.reply);
          return scripted;
        },
        choose: (model: string) => say(`/model ${model}`, 'Model switched'),
      });
    },

    async startGateway() {
      const child = spawn(...namespace.enter('hermes', ['gateway', 'run']), { cwd: scratch, env, stdio: 'ignore' });
      const exited = once(child, 'exit');
      const kill = () => {
        child.kill('SIGKILL');
        return exited;
      };
      gateways.add(kill);
      for (const each of bots) each.forgetPolls();
      await eventually(() => expect(bots.every((each) => each.isPolled())).toBe(true));
      return { kill };
    },

    async close() {
      await Promise.all([...gateways].map((kill) => kill()));
      for (const pid of stages()) process.kill(pid, 'SIGKILL');
      namespace.close();
      await Promise.all([models.close(), ...bots.map((each) => each.close()), telegram.close(), webhook.stop()]);
      rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

function writeVariables(home: string, variables: Record<string, string>) {
  const lines = Object.entries(variables).map(([name, value]) => (value === undefined ? '' : `${name}=${value}\n`));
  writeFileSync(join(home, '.env'), lines.join(''));
}

function commandLineOf(pid: string): string {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
  } catch {
    return '';
  }
}
