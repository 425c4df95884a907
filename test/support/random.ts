/** Numbers from 0 to 1, the same for the same seed. */
export function randomFrom(seed: number) {
  let state = (seed * 2_654_435_761) % 2_147_483_647 || 1;
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}
