import { isRecord } from '../common/text.ts';
import type { NamedRoute } from '../model/dialect.ts';
import type { NamedPrimary } from '../model/settings.ts';
import { looksSecret, quoted, type SettingSource } from './source.ts';

export function readExpectedRoutes(source: SettingSource, option: unknown): NamedRoute[] {
  return source.list('EXPECTED_ROUTES', option).flatMap((text) => {
    const route = parseRoute(text);
    if (route) return [route];
    source.reject('EXPECTED_ROUTES', `holds ${quoted(text)}. Write provider/model, provider/* or model.`);
    return [];
  });
}

/** The most specific come first. */
export function readPrimaries(source: SettingSource, option: unknown): NamedPrimary[] {
  const entries = isRecord(option) ? Object.entries(option).map((entry) => entry.join('=')) : option;
  const specificity = ({ service, agent }: NamedPrimary): number => (agent ? 2 : 0) + (service ? 1 : 0);
  return source
    .list('PRIMARY', entries)
    .flatMap((text): NamedPrimary[] => {
      const [owner, routeText] = splitOnce(text, '=');
      const { provider, model } = parseRoute(routeText) ?? {};
      if (model === undefined || looksSecret(text)) {
        source.reject('PRIMARY', `holds ${quoted(text)}. Write provider/model, or service=provider/model.`);
        return [];
      }
      // Service names may hold slashes, as npm scopes do.
      const slash = owner.lastIndexOf('/');
      const [service, agent] = slash < 0 ? [owner, ''] : [owner.slice(0, slash), owner.slice(slash + 1)];
      return [{ service: anyIfBlank(service), agent: anyIfBlank(agent), route: { provider, model } }];
    })
    .sort((a, b) => specificity(b) - specificity(a));
}

function parseRoute(text: string): NamedRoute | undefined {
  const [provider, model] = splitOnce(text, '/');
  if (model === '' || /.\*|\*./.test(model) || text.includes('=') || looksSecret(text)) return undefined;
  return { provider: anyIfBlank(provider), model: anyIfBlank(model) };
}

/** With no separator, the first part is empty. */
function splitOnce(text: string, separator: string): [string, string] {
  const at = text.indexOf(separator);
  return [text.slice(0, Math.max(at, 0)).trim(), text.slice(at + 1).trim()];
}

function anyIfBlank(text: string): string | undefined {
  return text === '' || text === '*' ? undefined : text;
}
