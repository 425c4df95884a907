import type { Call } from '../assemble/call.ts';
import type { NamedRoute } from '../model/dialect.ts';
import type { LaneSettings } from '../model/settings.ts';
import { providerName } from '../routes/providers.ts';
import { answersTo, type KnownRoute, sameRoute } from '../routes/routes.ts';
import type { JudgingCall } from './judging.ts';
import { addUsual, ownCopy } from './record.ts';

/** Starts the lane on the primary that the settings name, and afresh whenever the app names another. */
export function followDeclared({ lane, call, settings }: JudgingCall): void {
  const asked = call.after?.route ?? call.routes?.asked;
  // Embeddings and other work have models of their own.
  if (!asked || call.work !== 'text') return;
  const chosen = call.primary?.model === undefined ? undefined : `${call.primary.provider ?? ''}/${call.primary.model}`;
  const isNewChoice = chosen !== undefined && chosen !== lane.chosen;
  const unseen = lane.usual.find(({ firstMs, primary }) => firstMs === undefined && answersTo(asked, primary));
  if (unseen) unseen.primary = asked;
  if (!isNewChoice && lane.usual.length > 0) return;
  const { provider, model } = (isNewChoice ? call.primary : namedPrimary(settings, call)) ?? {};
  if (model === undefined) return;
  // The route that was asked says more of the primary: its server, or its deployment's name, which its failures will have.
  const primary = answersTo(asked, { provider, model }) ? asked : { provider: providerName(provider), model };
  if (isNewChoice) lane.chosen = ownCopy(chosen);
  lane.usual = lane.usual.filter((usual) => sameRoute(usual.primary, primary));
  if (lane.usual.length === 0) addUsual(lane, primary, undefined, true);
}

export function namedPrimary({ primaries }: LaneSettings, call: Call): NamedRoute | undefined {
  return primaries.find(
    ({ service = call.service, agent = call.agent }) => service === call.service && agent === call.agent,
  )?.route;
}

export function isExpected({ expectedRoutes }: LaneSettings, route: KnownRoute): boolean {
  return expectedRoutes.length > 0 && expectedRoutes.some((expected) => answersTo(route, expected));
}
