const MAX_NAMES = 1_000;
const MAX_NAME_LENGTH = 200;

/** `workOut`, done once for each name. An app uses a handful of names, and every call brings them again. */
export function remembered(workOut: (name: string) => string): (name: string) => string {
  const known = new Map<string, string>();
  return (name) => {
    let value = known.get(name);
    if (value === undefined) {
      value = workOut(name);
      if (known.size >= MAX_NAMES) known.clear();
      if (name.length <= MAX_NAME_LENGTH) known.set(name, value);
    }
    return value;
  };
}
