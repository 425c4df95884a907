import { readFileSync } from 'node:fs';

const folder = new URL('../corpus/', import.meta.url);
const { setups, cases: listed } = JSON.parse(readFileSync(new URL('cases.json', folder), 'utf8'));

/** Each case, with its file's export requests parsed, and what its spans cannot show. */
export const cases = listed.map((one) => ({
  ...one,
  cannotShow: [...(setups[one.file.split('/')[1]].cannotShow ?? []), ...(one.cannotShow ?? [])],
  requests: readFileSync(new URL(one.file, folder), 'utf8')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line)),
}));

/** A case may name a model with or without its vendor and date. */
export const plainModel = (model) =>
  model
    .toLowerCase()
    .split('/')
    .at(-1)
    .replace(/-(\d{4}-\d\d-\d\d|\d{8})$/, '')
    .replaceAll('.', '-');

const REASONS = {
  'http-400': 'billing',
  'http-401': 'auth',
  'http-429': 'rate_limit',
  'http-500': 'server_error',
  'http-503': 'overloaded',
  'http-529': 'overloaded',
  'stream-error': 'server_error|overloaded|network',
  timeout: 'timeout',
  refusal: 'content_filter',
  reset: 'network',
};

/** The script's word for a provider, by the names that findings give it. */
const PROVIDERS = [
  [/gemini|google|vertex/, /^(google|gemini)$/],
  [/bedrock/, /^bedrock$/],
  [/azure/, /^azure$/],
  [/together/, /^together$/],
];
/** These stand for a server that only its address identifies. */
const UNNAMED_HOST = /^(compatible|custom@|vercel)/;

/** A line reads `turn 1 SESSION … PROVIDER … MODEL (answered as MODEL): OUTCOME`. Only the model and outcome are always there. */
function parseCall(line) {
  const [, head, answeredAs, outcome] = /^(.*?)(?: key-\w+)?(?: \(answered as (\S+)\))?: ([\w-]+)[^:]*$/.exec(line);
  const words = head.replace(/^turn \d+ /, '').split(' ');
  const models = [words.pop(), answeredAs].filter(Boolean).map(plainModel);
  return { words, models, outcome, session: words.find((word) => /^(no-)?sess|^s$/.test(word)) };
}

/** What the script says of a finding, as checks on the one that was found. */
function scriptChecks({ script = [], cannotShow }, expected, found) {
  const calls = script.map(parseCall);
  const on = (model) => calls.filter(({ models }) => models.includes(plainModel(model)));
  const problems = [];
  const check = (what, value, allowed, fits = (one) => one === value) => {
    if (allowed.length === 0 || allowed.some(fits) || cannotShow.includes(what)) return;
    problems.push(`${what} ${value}, not ${[...new Set(allowed)].join(' or ')}`);
  };

  const sessions = on(expected.to).flatMap(({ session }) => session ?? []);
  check('session', found.session ?? 'no-session', sessions, (one) =>
    [one, ...(one === 's' ? [found.session] : [])].includes(found.session ?? 'no-session'),
  );
  for (const end of ['from', 'to']) {
    const { provider } = found[end];
    const words = on(expected[end]).flatMap((call) => call.words);
    const spelling = PROVIDERS.find(([shown]) => shown.test(provider))?.[1];
    // All the stand-in providers are on loopback, so behind an OpenAI client only the model's name can tell them apart.
    if (provider !== 'openai-compatible' && !words.some((word) => UNNAMED_HOST.test(word)))
      check('provider', provider, words, (word) => spelling?.test(word) ?? word === provider);
  }
  if (found.kind === 'failover' || found.kind === 'exhausted') {
    const failures = on(expected.from).flatMap(({ outcome }) => REASONS[outcome] ?? []);
    const reasons = (expected.reason ? [expected.reason] : failures).flatMap((reason) => reason.split('|'));
    if (!(found.reason === 'unknown' && cannotShow.includes('some reasons'))) check('reason', found.reason, reasons);
  }
  return problems;
}

/** The findings and the expectations of a case in one form, ready to compare. */
export function sideBySide(findings, one) {
  const found = findings.map((finding, index) => {
    const { kind, from, to, disposition, outcome } = finding;
    if (kind === 'clarify') return `clarify ${disposition} ${outcome}`;
    const expected = one.expect[index];
    if (!expected?.kind.includes(kind)) return `${kind} ${plainModel(from.model)}>${plainModel(to.model)}`;
    const move = `${expected.kind.join('|')} ${plainModel(from.model)}>${plainModel(to.model)}`;
    return [move, ...scriptChecks(one, expected, finding)].join(', with ');
  });
  const expected = one.expect.map(({ kind, from, to, disposition, outcome }) =>
    disposition ? `clarify ${disposition} ${outcome}` : `${kind.join('|')} ${plainModel(from)}>${plainModel(to)}`,
  );
  return { found, expected };
}
