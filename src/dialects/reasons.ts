import type { FailureReason } from '../model/finding.ts';

/** No pattern here repeats without a limit, so matching takes time in proportion to the message. */
function anyOf(...patterns: RegExp[]): RegExp {
  return new RegExp(patterns.map(({ source }) => source).join('|'), 'im');
}

const TIMEOUT = /time[ _-]?out|timed[ _-]?out|deadline[ _]?(exceeded|expired)/i;
const ABORT = anyOf(
  /Abort(Error|Exception)|UserAbort|ResponseAborted|Cancell?(ed|ation)(Error|Exception)|KeyboardInterrupt|GeneratorExit/,
  /(operation|request) (was|has been) (aborted|cancell?ed)|context cancell?ed|user[ _]abort|^(aborted|cancell?ed)$/,
);
/** A gateway logs 499 when its caller hangs up. A provider that answers 499 has given up by itself. */
const HUNG_UP = /client (has )?(closed|disconnect)|ClientDisconnect/i;
const STATUS = anyOf(
  /(?:^|^[\w.]{1,60}: |HTTP(?:\/[\d.]{1,3})? |(?<!upstream (?:status )?)(?:code|status)["']?[:=]? ?)([45]\d\d)\b(?![.,]\d| tokens| ?ms)/,
  /\[([45]\d\d) [a-z ]{2,30}\]/,
);

/** Money has run out, and waiting a minute will not help. */
const SPENT = anyOf(
  /insufficient[ _](quota|credit|balance|funds|account)|credit balance|(out of|no|more|enough|available) credits/,
  /(credits?|balance) (is |are |has been |have been )?(depleted|exhausted|too low|insufficient)|exhausted balance/,
  /spend(ing)?[ _-](cap|limit)|budget[ _]?(has been |limit )?exceeded|exceeded[ _]?(\w{1,12} ){0,3}budget|key limit exceeded/,
  /billing[ _](hard[ _]limit|error|not[ _]active|(is )?(not enabled|disabled))|(enable|requires) billing|^billing$/,
  /(specified|workspace) (API )?usage limit|arrear|overdue|unpaid/,
  // A subscription's allowance, which comes back in days.
  /(weekly|monthly|plan('s)?|subscription)[ /](\S{1,10} ){0,2}(limit|quota|allowance)|(allowance|billing cycle)[^\n]{0,30}(used|exhaust|reached)/,
  /usage_limit_reached|usage limit has been reached|(hit|reached) your usage limit|out of (extra )?usage|(used up|exhausted) your/,
);
/** A limit that lifts by itself. Such messages often advertise the billing page as well. */
const PASSING = anyOf(
  /rate[ _-]?limit|too many requests|throttl|resource[ _]?(has been )?exhausted|quota exceeded for/,
  /per[ _-]?(sec|min|hour|day)|\b[TR]P[MD]\b|(retry|try again) (in|after) \d|please wait before/,
);
const MONEY = /billing|payment[ _](is )?required|exceeded your current quota/i;
const TOO_LONG = anyOf(
  /context[ _]?(length|window|size|limit|overflow)|maximum (context|prompt length|number of tokens)|request[ _]too[ _]large/,
  /(prompt|input|messages?|conversation)( is| was| are)? too (long|large)|too many (input )?tokens|reduce the length/,
  /(input|prompt)[ _](tokens?|length)[^\n]{0,40}exceed|exceed[^\n]{0,40}(token limit|max(imum)?[ _](input|sequence|model)[ _]len)/,
);
const REFUSED = anyOf(
  /content[ _]?(filter|policy|management|moderation)|safety (system|filter|settings)|guardrail/,
  /ResponsibleAI|prohibited[ _]content|(blocked|flagged)[^\n]{0,30}(safety|moderation|usage polic)/,
);
const OVERLOADED = anyOf(
  /overloaded|(over|at|no|insufficient) capacity|capacity[ _](exceeded|exhausted)|high (demand|traffic|load)/,
  /(server|service|system|model)s? (is |are )?(too |currently )?busy|Bedrock is unable to process/,
);
const NO_MODEL = anyOf(
  /(model|deployment)[ _]?not[ _]?(found|exist|supported|available)|(no such|unknown|invalid|unsupported) model\b(?! param)/,
  /\b(models?|deployment)\b[^\n]{0,120}(not found|does not exist|no longer (available|supported)|end of (its )?life)/,
  /\bmodel\b[^\n]{0,120}(is|was|been) (deprecated|decommissioned|retired|removed|discontinued|shut down)/,
  /(supported|available|valid|allowed) (API )?model(s| names| ids)( are| include|:)|\bmodel\b[^\n]{0,60}must be one of/,
  /\bmodel(?: ['"`]?[\w./:-]{1,80}['"`]?)? is (not supported|unsupported)/,
  /not a valid model|model identifier is invalid|no endpoints found|model_(decommissioned|deprecated)/,
);
const BAD_KEY = anyOf(
  /(invalid|incorrect|expired|missing|no)[ _](x-)?(api|subscription)[ _-]?key|api[ _-]?key[ _](is )?(not valid|invalid|expired)/,
  /security token[^\n]{0,40}(invalid|expired)|invalid_grant/,
);

const BY_STATUS: Readonly<Record<number, FailureReason>> = {
  401: 'auth',
  402: 'billing',
  403: 'auth',
  404: 'not_found',
  408: 'timeout',
  410: 'not_found',
  413: 'context_length',
  429: 'rate_limit',
  503: 'overloaded',
  504: 'timeout',
  524: 'timeout',
  529: 'overloaded',
};

/** For an error whose status code is missing or says little. The first match counts. */
const BY_WORDS: readonly (readonly [RegExp, FailureReason])[] = [
  [/quota|usage limit/i, 'rate_limit'],
  [TIMEOUT, 'timeout'],
  [/authenticat|unauthori[sz]ed|permission|forbidden|access ?denied|api[ _-]?key|credentials|^auth\b/i, 'auth'],
  [
    anyOf(
      /ECONN|ENOTFOUND|EAI_AGAIN|EPIPE|connect|socket|network|fetch failed|terminated|premature|RemoteProtocol/,
      /reading from the stream|payload is not completed|incomplete ?(chunked )?read|unexpected EOF|certificate/,
    ),
    'network',
  ],
  [/NotFound|^(\d{3}:? )?not[ _]found/im, 'not_found'],
  [/unavailable/i, 'overloaded'],
  [/server[ _]?error|server had an error|internal[ _]?(server|error)|bad ?gateway|\bapi_error/i, 'server_error'],
];

/** The caller stopped the call. A timeout is a failure, even when it is made by aborting. */
export function isAbort(words: string, statusCode?: number): boolean {
  if (!ABORT.test(words) && !HUNG_UP.test(words)) return false;
  const status = statusIn(words, statusCode);
  return status === undefined ? !TIMEOUT.test(words) : status === 499 && HUNG_UP.test(words);
}

export function reasonFrom(words: string, statusCode?: number): FailureReason {
  const status = statusIn(words, statusCode) ?? 0;
  const known = causeIn(words, status) ?? BY_STATUS[status];
  if (known) return known;
  return status >= 499 ? 'server_error' : (BY_WORDS.find(([pattern]) => pattern.test(words))?.[1] ?? 'unknown');
}

/** Causes that hide behind a more general status code: a spent budget may be a 429, and a long prompt is a 400. */
function causeIn(words: string, status: number): FailureReason | undefined {
  if (SPENT.test(words)) return 'billing';
  if (OVERLOADED.test(words)) return 'overloaded';
  // A server that is down may well ask for another try in a while, and so may one that refuses the key.
  const mayBeLimit = status < 500 && status !== 401;
  if (mayBeLimit && PASSING.test(words)) return 'rate_limit';
  if (mayBeLimit && MONEY.test(words)) return 'billing';
  if (status === 429 || status === 401) return undefined;
  if (TOO_LONG.test(words)) return 'context_length';
  if (REFUSED.test(words)) return 'content_filter';
  if (BAD_KEY.test(words)) return 'auth';
  return NO_MODEL.test(words) ? 'not_found' : undefined;
}

function statusIn(words: string, statusCode = 0): number | undefined {
  // A stream that breaks has already been answered with 200.
  if (statusCode >= 400 && statusCode < 600) return statusCode;
  const found = STATUS.exec(words);
  return found ? Number(found[1] ?? found[2]) : undefined;
}
