import type { SpanFacts } from '../model/dialect.ts';
import type { SpanView } from '../model/span.ts';
import { findIn, firstGroup, text } from './attributes.ts';

/** Runs that LangChain names after their class or place, which say nothing of their purpose. */
const UNNAMED =
  /^(Runnable|LangGraph$|ChannelWrite|Branch|__|LLMChain$|model(_request)?$)|(Parser|Template|wrap_model_call)$/;

/** A run that is not a model call. One that its author named, such as a graph's node, stands in for an agent. */
export function langChainStep(name: string): SpanFacts {
  if (name === 'RunnableWithFallbacks') return { role: 'alternatives' };
  return UNNAMED.test(name) ? {} : { role: 'step', agent: name };
}

/**
 * The agent whose own call this is, from the run's metadata. That spares the wait for the agent's run to end.
 * Tools, middleware and nested graphs inherit the name, so their calls are left to the runs above them.
 */
export function langChainAgent(metadata: (key: string) => string | undefined): string | undefined {
  const agent = metadata('lc_agent_name');
  return agent && /^model(_request)?:[^|]*$/.test(metadata('langgraph_checkpoint_ns') ?? '') ? agent : undefined;
}

/** The answering model is only in the serialised result. Quotes in an answer's own text are escaped, so never match. */
export function langChainResponseModel(span: SpanView, key: string): string | undefined {
  const result = text(span, key) ?? '';
  // From the end, since the answer comes first and may be long.
  const at = result.lastIndexOf('"response_metadata"');
  return at < 0 ? undefined : undouble(firstGroup(/"model(?:_name)?": ?"([^"\\]+)"/, result.slice(at, at + 4_000)));
}

export function langChainFinishReason(span: SpanView, key: string): string | undefined {
  return undouble(findIn(span, key, /"(?:finish|stop)_reason": ?"(\w+)"/));
}

/** LangChain joins the metadata of a stream's chunks, so a value that two chunks carry comes out twice. */
export function undouble(value: string | undefined): string | undefined {
  if (!value || value.length >= 512) return undefined;
  const period = value.indexOf(value.slice(0, 3), 3);
  const repeats = period > 0 && value.length % period === 0 && value.startsWith(value.slice(period));
  return repeats ? value.slice(0, period) : value;
}
