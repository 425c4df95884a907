import { ENVIRONMENT_KEYS, UNKNOWN_SERVICE } from '../common/names.ts';
import { messageOf } from '../common/text.ts';
import { Attributes, readText } from './attributes.ts';
import { checkAttributes, checkPair } from './check.ts';
import { MAX_SPANS, shortName } from './common.ts';
import { OtlpError, OtlpTooLargeError } from './error.ts';
import { REQUEST, RESOURCE, RESOURCE_SPANS, SCOPE, SCOPE_SPANS } from './fields.ts';
import { ProtobufSpan, type ResourceFrame, type ScopeFrame, type Wanted } from './protobuf-span.ts';
import { Wire } from './wire.ts';

/**
 * The spans of one protobuf export request. It checks the whole request, and decodes next to nothing. A span without
 * ids belongs to no trace, and is left out.
 *
 * @throws OtlpError when the bytes are not such a request.
 */
export function readProtobufSpans(data: Buffer, wanted: Wanted): ProtobufSpan[] {
  const wire = new Wire(data);
  const spans: ProtobufSpan[] = [];
  try {
    for (let tag = wire.next(wire.len); tag; tag = wire.next(wire.len)) {
      if (tag === REQUEST.resourceSpans) scanResourceSpans(wire, wanted, spans);
      else wire.pass(tag, wire.len);
    }
  } catch (error) {
    if (error instanceof OtlpTooLargeError) throw error;
    throw new OtlpError(`${messageOf(error)} (near byte ${Math.min(wire.pos, wire.len)})`);
  }
  return spans;
}

function scanResourceSpans(wire: Wire, wanted: Wanted, spans: ProtobufSpan[]): void {
  const head = wire.pos;
  const end = wire.enter(wire.len);
  const resource: ResourceFrame = {
    head,
    start: wire.pos,
    end,
    parent: undefined,
    service: UNKNOWN_SERVICE,
    environment: undefined,
    version: undefined,
  };
  for (let tag = wire.next(end); tag; tag = wire.next(end)) {
    if (tag === RESOURCE_SPANS.scopeSpans) scanScopeSpans(wire, resource, wanted, spans);
    else if (tag === RESOURCE_SPANS.resource) scanResource(wire, resource);
    else wire.pass(tag, end);
  }
}

function scanResource(wire: Wire, resource: ResourceFrame): void {
  const head = wire.pos;
  checkAttributes(wire, resource.end, RESOURCE.attributes);
  wire.pos = head;
  const end = wire.enter(resource.end);
  const attributes = new Attributes(wire, wire.pos, end, RESOURCE.attributes);
  const named = (key: string): string => shortName(attributes.text(key) ?? '');
  resource.service = named('service.name') || resource.service;
  resource.version = named('service.version') || resource.version;
  resource.environment = ENVIRONMENT_KEYS.map(named).find(Boolean) ?? resource.environment;
  wire.pos = end;
}

function scanScopeSpans(wire: Wire, parent: ResourceFrame, wanted: Wanted, spans: ProtobufSpan[]): void {
  const head = wire.pos;
  const end = wire.enter(parent.end);
  const scope: ScopeFrame = { head, start: wire.pos, end, parent, name: '', wanted: false };
  for (let tag = wire.next(end); tag; tag = wire.next(end)) {
    if (tag === SCOPE_SPANS.spans) {
      const span = new ProtobufSpan(wire, scope, wanted);
      if (span.hasIds && spans.push(span) > MAX_SPANS) throw new OtlpTooLargeError(`more than ${MAX_SPANS} spans`);
    } else if (tag === SCOPE_SPANS.scope) scanScope(wire, scope);
    else wire.pass(tag, end);
  }
  scope.wanted = wanted.scopes.has(scope.name);
}

function scanScope(wire: Wire, scope: ScopeFrame): void {
  const end = wire.enter(scope.end);
  for (let tag = wire.next(end); tag; tag = wire.next(end)) {
    if (tag === SCOPE.name) scope.name = shortName(readText(wire, end));
    else if (tag === SCOPE.attributes) checkPair(wire, end);
    else wire.pass(tag, end);
  }
}
