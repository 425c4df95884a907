import { expect, test, vi } from 'vitest';

export const listSpec = { name: 'list', limit: 100, idleMs: 60_000, create: () => ({ items: [] }) };

export const update = (table, key, change) => new Promise((resolve) => table.update(key, change, resolve));
export const append = (table, key, item) => update(table, key, ({ items }) => items.push(item));
export const itemsOf = (table, key) => update(table, key, ({ items }) => [...items]);

/** What every `State` must do. `openState` gives an empty one. */
export function stateContract(openState) {
  test('a record starts as the spec makes it, and keeps its changes', async () => {
    const table = openState().table(listSpec);
    expect(table.peek('a')).toBeUndefined();
    expect(await append(table, 'a', 'é😀\ud800')).toBe(1);
    expect(await itemsOf(table, 'a')).toEqual(['é😀\ud800']);
    expect(table.peek('a')).toEqual({ items: ['é😀\ud800'] });
  });

  test('keys and tables are kept apart', async () => {
    const state = openState();
    const [one, other] = [state.table(listSpec), state.table({ ...listSpec, name: 'other' })];
    await Promise.all([append(one, 'a', 1), append(one, 'b', 2), append(other, 'a', 3)]);
    expect(await Promise.all([itemsOf(one, 'a'), itemsOf(one, 'b'), itemsOf(other, 'a')])).toEqual([[1], [2], [3]]);
  });

  test('updates of one key apply in order, and each is done once', async () => {
    const state = openState();
    const table = state.table(listSpec);
    const done = [];
    for (let n = 0; n < 1000; n++) {
      table.update(
        'a',
        ({ items }) => items.push(n),
        (length) => done.push(length - 1),
      );
      if (n % 100 === 0) await new Promise(setImmediate);
    }
    await state.settled();
    expect(done).toEqual([...Array(1000).keys()]);
    expect(table.peek('a').items).toEqual(done);
  });

  test('settled waits for the updates that other updates start', async () => {
    const state = openState();
    const [one, other] = [state.table(listSpec), state.table({ ...listSpec, name: 'other' })];
    void one.update(
      'a',
      () => {},
      () =>
        other.update(
          'a',
          () => {},
          () => append(one, 'a', 'last'),
        ),
    );
    await state.settled();
    expect(one.peek('a').items).toEqual(['last']);
  });

  test('the records held in the process stay within the limit', async () => {
    const table = openState().table(listSpec);
    await Promise.all(Array.from({ length: 700 }, (_, n) => append(table, `k${n}`, n)));
    expect(table.size).toBe(100);
  });

  test('a record that nobody updates is forgotten', async () => {
    const table = openState().table({ ...listSpec, idleMs: 50 });
    await append(table, 'a', 1);
    await vi.waitFor(() => expect(table.size).toBe(0));
    expect(await itemsOf(table, 'a')).toEqual([]);
  });
}
