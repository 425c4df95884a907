import type { Call } from '../assemble/call.ts';
import { ownCopy } from '../common/span-text.ts';
import type { NamedRoute } from '../model/dialect.ts';
import type { LaneSettings } from '../model/settings.ts';
import { providerName } from '../routes/providers.ts';
import { answersTo, type KnownRoute } from '../routes/routes.ts';
import type { JudgingCall } from './judging.ts';
import { addUsual } from './usual.ts';

/** Starts the lane afresh on a primary that is newly named, by the app's spans or else by the settings. */
export function followNamed({ lane, call, settings }: JudgingCall): void {
  const asked = call.after?.route ?? call.routes?.asked;
  // Embeddings and other work have models of their own.
  if (!asked || call.work !== 'text') return;
  for (const usual of lane.usual)
    if (usual.firstMs === undefined && answersTo(asked, usual.primary)) usual.primary = asked;
  const isChosen = call.primary?.model !== undefined;
  const named = isChosen || lane.named?.isChosen ? call.primary : namedPrimary(settings, call);
  if (named?.model === undefined || (named.model === lane.named?.model && named.provider === lane.named.provider))
    return;

  const [provider, model] = [ownCopy(named.provider), ownCopy(named.model)];
  lane.named = { provider, model, isChosen };
  // The route that was asked says more of the primary: its server, or its deployment's name, which its failures will have.
  const primary = answersTo(asked, named) ? asked : { provider: providerName(provider), model };
  lane.usual = lane.usual.filter((usual) => answersTo(usual.primary, named));
  if (lane.usual.length === 0) addUsual(lane, primary, undefined, true);
}

function namedPrimary({ primaries }: LaneSettings, call: Call): NamedRoute | undefined {
  for (const { service = call.service, agent = call.agent, route } of primaries)
    if (service === call.service && agent === call.agent) return route;
  return undefined;
}

export function isExpected({ expectedRoutes }: LaneSettings, route: KnownRoute): boolean {
  return expectedRoutes.length > 0 && expectedRoutes.some((expected) => answersTo(route, expected));
}
