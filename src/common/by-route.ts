/** One service in one environment. */
export interface Deployment {
  readonly service: string;
  readonly environment?: string | undefined;
}

/** A value for each route of each deployment. Every call looks one up, so the maps are nested and no key is built. */
export class ByRoute<T> {
  readonly #services = new Map<string, Map<string | undefined, Map<string, T>>>();
  /** What removes each entry, oldest first. Several entries may hold one value. */
  readonly #removers = new Set<() => void>();
  readonly #limit: number;

  /** Past `limit` entries, the one that was added first is forgotten. */
  constructor(limit: number) {
    this.#limit = limit;
  }

  get({ service, environment }: Deployment, routeKey: string): T | undefined {
    return this.#services.get(service)?.get(environment)?.get(routeKey);
  }

  add({ service, environment }: Deployment, routeKey: string, value: T): T {
    const [removeOldest] = this.#removers;
    if (removeOldest && this.#removers.size >= this.#limit) {
      this.#removers.delete(removeOldest);
      removeOldest();
    }
    const environments = this.#services.get(service) ?? new Map<string | undefined, Map<string, T>>();
    const routes = environments.get(environment) ?? new Map<string, T>();
    this.#services.set(service, environments.set(environment, routes.set(routeKey, value)));
    this.#removers.add(() => {
      routes.delete(routeKey);
      if (routes.size === 0) environments.delete(environment);
      if (environments.size === 0) this.#services.delete(service);
    });
    return value;
  }
}
