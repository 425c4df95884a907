import { expect, it } from 'vitest';
import { ByRoute } from '../../src/common/by-route.ts';

it('forgets the oldest entry at its limit, even where entries share one value', () => {
  const table = new ByRoute(2);
  const [bot, routes] = [{ service: 'bot' }, ['a', 'b', 'c']];
  for (const route of routes) table.add(bot, route, 'other');
  expect(routes.map((route) => table.get(bot, route))).toEqual([undefined, 'other', 'other']);
});
