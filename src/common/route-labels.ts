import type { Route } from '../model/finding.ts';

export function routeLabel({ provider, model }: Route): string {
  return `${provider}/${model}`;
}

/** Labels for both ends of a move. They show the address when nothing else tells the two apart. */
export function moveLabels(from: Route, to: Route): [from: string, to: string] {
  const alike = routeLabel(from) === routeLabel(to);
  const label = (route: Route): string => routeLabel(route) + (alike && route.address ? ` at ${route.address}` : '');
  return [label(from), label(to)];
}
