// Checks on the shape of parsed JSON. As in protobuf's JSON, a field that is null is a field left out.
import { isRecord } from '../common/text.ts';
import { OtlpError } from './error.ts';

export type Fields = Record<string, unknown>;

const NONE: readonly Fields[] = [];

export function text(value: unknown): string {
  return typeof value === 'string' ? value : '';
}

export function record(value: unknown, field: string): Fields {
  if (value === undefined || value === null) return {};
  if (!isRecord(value)) throw new OtlpError(`"${field}" is not an object`);
  return value;
}

export function list(value: unknown, field: string): readonly Fields[] {
  if (value === undefined || value === null) return NONE;
  if (!Array.isArray(value) || !value.every(isRecord)) throw new OtlpError(`"${field}" is not an array of objects`);
  return value;
}
