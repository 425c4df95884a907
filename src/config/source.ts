import { readFileSync } from 'node:fs';
import { printable } from '../common/text.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

/** Reads each setting from its option or else its variable, and gathers what is wrong with them. */
export class SettingSource {
  readonly problems: string[] = [];
  readonly warnings: string[] = [];
  readonly #env: Environment;

  constructor(env: Environment) {
    this.#env = env;
  }

  /** Notes a problem with the setting whose variable is `FALLBACK_ALERT_<name>`. */
  reject(name: string, problem: string): undefined {
    this.problems.push(`FALLBACK_ALERT_${name} (or its option) ${problem}`);
    return undefined;
  }

  /** The trimmed value. An empty one counts as not set. */
  text(name: string, option: unknown): string | undefined {
    return String(option ?? this.#env[`FALLBACK_ALERT_${name}`] ?? '').trim() || undefined;
  }

  list(name: string, option: unknown): string[] {
    const items = Array.isArray(option) ? option.map(String) : (this.text(name, option)?.split(',') ?? []);
    return items.map((item) => item.trim()).filter(Boolean);
  }

  flag(name: string, option: unknown): boolean {
    return /^(1|true|yes|on)$/i.test(this.text(name, option) ?? '');
  }

  number(name: string, option: unknown, range: { least: number; most: number; usual: number }): number {
    const text = this.text(name, option);
    if (text === undefined) return range.usual;
    const value = Number(text);
    if (Number.isFinite(value)) return Math.min(Math.max(value, range.least), range.most);
    this.reject(name, `is ${quoted(text)}, which is not a number. Using ${range.usual}.`);
    return range.usual;
  }

  /** A value that may also come from the file that `<name>_FILE` names. Either option beats both variables. */
  secret(name: string, option: unknown, fileOption?: unknown): string | undefined {
    const hasOption = option != null || fileOption != null;
    const value = this.text(name, hasOption ? (option ?? '') : undefined);
    const path = this.text(`${name}_FILE`, hasOption ? (fileOption ?? '') : undefined);
    if (path === undefined) return value;
    if (value !== undefined) {
      this.reject(`${name}_FILE`, `is ignored, because FALLBACK_ALERT_${name} is set too. Keep one of them.`);
      return value;
    }
    try {
      return readText(path).trim() || this.reject(`${name}_FILE`, 'names an empty file.');
    } catch (error) {
      // The path is left out: people put the secret itself here by mistake.
      const { code } = error as NodeJS.ErrnoException;
      return this.reject(`${name}_FILE`, `names a file that cannot be read (${code}).`);
    }
  }
}

/** A bad value for a message. A URL, a token, or the next line of an environment file that ran into it, is left out. */
export function quoted(text: string): string {
  return looksSecret(text) ? 'what may be a secret' : `"${printable(text, 80)}"`;
}

export function looksSecret(text: string): boolean {
  return /:\/\/|\d{5}:[\w-]{8}|FALLBACK_ALERT_/i.test(text);
}

/** PowerShell's `>` writes UTF-16. */
function readText(path: string): string {
  const bytes = readFileSync(path);
  if (bytes[0] === 0xfe && bytes[1] === 0xff) bytes.swap16();
  return bytes.toString(bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf16le' : 'utf8');
}
