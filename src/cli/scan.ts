import { parseArgs } from 'node:util';
import { unknownVariables } from '../config/variables.ts';
import { createReplay } from '../engine/replay.ts';
import { incidentOf } from '../incidents/incident.ts';
import { keepHeapSmall } from './heap.ts';
import { incidentsText } from './scan/incident-text.ts';
import { readFiles, sizeOf } from './scan/merge.ts';
import { PostMortem } from './scan/post-mortem.ts';
import { jsonLine, ScanReport } from './scan/report.ts';
import { Terminal } from './scan/terminal.ts';
import { STDIN } from './scan/text.ts';
import { configFromFlags, settingFlags, settingsUsage, UsageError } from './settings.ts';

/** The most incidents that the report leads with. */
const MAX_LEADING = 10;

export const usage = `Usage: fallback-alert scan [--incidents] [--json | --html] [settings] FILE...

Reports the incidents and findings in saved traces, and sends nothing. A FILE is
OTLP (JSON or protobuf), a download from Jaeger or Grafana Tempo, or the output
of Python's console exporter, gzipped or not. "-" is standard input.

  --incidents   List every incident, and no findings
  --json        Print only the findings, or with --incidents only those, one
                JSON object a line
  --html        Print the status page as it stood at the last call, as one file

${settingsUsage}

Exits 0 with or without findings, and 2 if a file or a setting is bad.`;

/** Settings of where and when alerts go are not read, so a scan works, and is harmless, in a production shell. */
const DETECTION_VARIABLE = /^FALLBACK_ALERT_(PRIMARY|EXPECTED_ROUTES|\w+_KEYS|MAX_SESSIONS|DEBUG)$/;

export async function run(args: string[]): Promise<number> {
  const { values, positionals } = parseArgs({
    args,
    options: { json: { type: 'boolean' }, html: { type: 'boolean' }, incidents: { type: 'boolean' }, ...settingFlags },
    allowPositionals: true,
  });
  const paths = [...new Set(positionals)];
  if (paths.length === 0) throw new UsageError(`scan needs a file, or "${STDIN}" for standard input`);
  if (values.json && values.html) throw new UsageError('scan takes --json or --html, and not both');

  const terminal = new Terminal(process.stdout, process.stderr);
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => DETECTION_VARIABLE.test(name)));
  const config = await configFromFlags(
    values,
    values.html ? { jaegerUrl: process.env.FALLBACK_ALERT_JAEGER_URL } : {},
    env,
  );
  if (config.problems.length > 0) throw new UsageError(config.problems.join('; '));
  for (const line of unknownVariables(process.env)) config.log.warn(line);

  const report = new ScanReport();
  const printsFindings = values.json && !values.incidents;
  const postMortem = printsFindings ? undefined : new PostMortem(config, config.log);
  const replay = createReplay(
    config,
    (finding, atMs) => (printsFindings ? terminal.print(jsonLine(finding)) : report.addFinding(finding, atMs)),
    postMortem && {
      request: (request) => postMortem.request(request),
      signal(signal) {
        postMortem.signal(signal);
        report.addSignal(signal);
      },
    },
  );

  keepHeapSmall(30);
  const total = await totalSize(paths);
  let bytes = 0;
  let problems = 0;
  const batches = readFiles(paths, {
    interest: replay.interest,
    onBytes(count) {
      bytes += count;
      terminal.progress(bytes, total);
    },
    onProblem(message) {
      problems++;
      terminal.warn(message);
    },
  });
  for await (const spans of batches) {
    report.addSpans(spans);
    replay.ingest(spans);
    await terminal.flush();
    if (terminal.failure) break;
  }
  terminal.clearProgress();

  const totals = replay.finish();
  const incidents = (await postMortem?.finish()) ?? [];
  if (values.html && postMortem) {
    const unread = problems > 0 ? ['Some of the traces could not be read, and are left out.'] : [];
    terminal.print(postMortem.page(incidents, [...unread, ...totals.blindSpots]));
  } else if (values.json) {
    for (const incident of incidents) terminal.print(jsonLine(incidentOf(incident)));
    for (const line of totals.blindSpots) terminal.warn(line);
    if (totals.calls + totals.questions + problems + totals.blindSpots.length === 0)
      terminal.warn('no model calls were found. Run without --json to see why that may be');
  } else if (totals.spans > 0 || problems === 0) {
    const leading = incidentsText(incidents, values.incidents ? incidents.length : MAX_LEADING);
    const rest = !values.incidents ? report.findings() : incidents.length === 0 ? ['No incidents.'] : [];
    terminal.print([...leading, ...rest, ...report.closing(totals, problems)].join('\n'));
  }
  await terminal.flush();
  if (terminal.failure && terminal.failure.code !== 'EPIPE') {
    terminal.warn(`could not write the report: ${terminal.failure.message}`);
    return 2;
  }
  return problems > 0 ? 2 : 0;
}

async function totalSize(paths: readonly string[]): Promise<number | undefined> {
  const sizes = await Promise.all(paths.map(sizeOf));
  return sizes.every((size) => size !== undefined) ? sizes.reduce((sum, size) => sum + size, 0) : undefined;
}
