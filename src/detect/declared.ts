import type { NamedRoute } from '../model/dialect.ts';
import type { LaneSettings } from '../model/settings.ts';
import { alikeModels } from '../routes/model-names.ts';
import { providerName, sameProvider } from '../routes/providers.ts';
import type { KnownRoute } from '../routes/routes.ts';

/** The primary that the user named for a lane. Embeddings and other work have models of their own. */
export function namedPrimary(
  { primaries }: LaneSettings,
  lane: { service: string; agent: string | undefined; work: string },
  asked: KnownRoute,
): KnownRoute | undefined {
  if (primaries.length === 0 || lane.work !== 'text') return undefined;
  const named = primaries.find(
    ({ service = lane.service, agent = lane.agent }) => service === lane.service && agent === lane.agent,
  );
  if (!named) return undefined;
  // A deployment of the named model is that primary, under the name that its failures will have.
  if (asked.alias && matches(named.route, asked)) return asked;
  return { provider: providerName(named.route.provider), model: named.route.model };
}

export function isExpected({ expectedRoutes }: LaneSettings, route: KnownRoute): boolean {
  return expectedRoutes.length > 0 && expectedRoutes.some((expected) => matches(expected, route));
}

function matches({ provider, model }: NamedRoute, route: KnownRoute): boolean {
  if (!sameProvider(providerName(provider), route.provider)) return false;
  if (model === undefined) return provider === undefined || route.provider !== providerName(undefined);
  return alikeModels(model, route.model) || alikeModels(model, route.served ?? route.model);
}
