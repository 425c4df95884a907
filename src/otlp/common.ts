import type { SpanView } from '../model/span.ts';

/** By `Status.code`. */
export const STATUSES: readonly SpanView['status'][] = ['unset', 'ok', 'error'];
export const STATUS_ERROR = 2;

/** Bit 8 of `Span.flags` says that bit 9 is known, and bit 9 that the parent is in another process. */
export const REMOTE_PARENT = 0x300;

export function hasRemoteParent(flags: number): boolean {
  return (flags & REMOTE_PARENT) === REMOTE_PARENT;
}

/** How far arrays and maps may nest in an attribute's value. */
export const MAX_NESTING = 64;

/** Bytes alone do not bound the memory that reading takes: a tiny span costs as much as a real one. */
export const MAX_SPANS = 250_000;

const MAX_NAME_LENGTH = 512;

/** The name of a service, environment, scope or span, which the engine may keep for long. */
export function shortName(name: string): string {
  // A slice alone would keep all of the name alive.
  return name.length > MAX_NAME_LENGTH ? Buffer.from(name.slice(0, MAX_NAME_LENGTH)).toString() : name;
}

export type Format = 'protobuf' | 'json';
