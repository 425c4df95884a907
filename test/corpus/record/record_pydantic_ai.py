"""Records Pydantic AI's FallbackModel, with its own instrumentation, against scripted providers. See ../README.md."""

import asyncio
from dataclasses import dataclass, replace
from importlib.metadata import version

from anthropic import AsyncAnthropic
from corpus import write_cases, write_traces
from openai import AsyncAzureOpenAI, AsyncOpenAI
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from provider import Providers, Step
from pydantic_ai import Agent
from pydantic_ai.exceptions import FallbackExceptionGroup
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.azure import AzureProvider
from pydantic_ai.providers.openai import OpenAIProvider

PACKAGES = {name: version(name) for name in ["pydantic-ai-slim", "openai", "anthropic", "opentelemetry-sdk"]}
# Version 1 makes no span for a failed attempt.
HIDES_FAILURES = PACKAGES["pydantic-ai-slim"].startswith("1.")
FOLDER = "pydantic-ai-1" if HIDES_FAILURES else "pydantic-ai"

GPT = Step("openai", "gpt-4o")
MINI = Step("openai", "gpt-4o-mini")
AZURE = Step("azure", "gpt-4o")
CLAUDE = Step("anthropic", "claude-sonnet-4-5")
LIMITED = replace(GPT, status=429)
OVERLOADED = replace(CLAUDE, status=529)
SNAPSHOT = replace(GPT, answered_as="gpt-4o-2024-08-06")


@dataclass(frozen=True)
class Turn:
    steps: list[Step]
    session: str | None = "session-1"
    chain: tuple[Step, ...] = (GPT, CLAUDE)
    stream: bool = False


def turns(*scripts, **settings):
    return [Turn(steps, **settings) for steps in scripts]


def finding(kind, source, target):
    kinds = ["failover", "switch", "reroute"] if kind == "failover" and HIDES_FAILURES else [kind]
    return {"kind": kinds, "from": source.model, "to": target.model}


FAILOVER = finding("failover", GPT, CLAUDE)
SCENARIOS = {
    "steady": (turns([GPT], [GPT], [GPT]), []),
    "steady-streaming": (turns([GPT], [GPT], stream=True), []),
    "snapshot": (turns([SNAPSHOT], [SNAPSHOT]), []),
    "failover": (turns([GPT], [LIMITED, CLAUDE]), [FAILOVER]),
    "first-call-failover": (turns([LIMITED, CLAUDE]), [FAILOVER]),
    "no-session": (turns([GPT], [LIMITED, CLAUDE], session=None), [FAILOVER]),
    "failover-sticky": (turns([GPT], [LIMITED, CLAUDE], [LIMITED, CLAUDE], [LIMITED, CLAUDE]), [FAILOVER]),
    "streaming-failover": (turns([GPT], [LIMITED, CLAUDE], stream=True), [FAILOVER]),
    "recovery": (turns([GPT], [LIMITED, CLAUDE], [GPT]), [FAILOVER, finding("recovery", CLAUDE, GPT)]),
    "exhausted": (turns([GPT], [LIMITED, OVERLOADED]), [finding("exhausted", GPT, CLAUDE)]),
    "third-choice": (
        turns([GPT], [LIMITED, replace(MINI, status=500), CLAUDE], chain=(GPT, MINI, CLAUDE)),
        [FAILOVER],
    ),
    "downgrade-with-snapshots": (
        turns([SNAPSHOT], [LIMITED, replace(MINI, answered_as="gpt-4o-mini-2024-07-18")], chain=(GPT, MINI)),
        [finding("failover", GPT, MINI)],
    ),
    "same-model-two-providers": (turns([GPT], [LIMITED, AZURE], chain=(GPT, AZURE)), [finding("failover", GPT, AZURE)]),
    "silent-switch": ([Turn([GPT], chain=(GPT,)), Turn([CLAUDE], chain=(CLAUDE,))], [finding("switch", GPT, CLAUDE)]),
    "subagent": (turns([GPT], [replace(GPT, tool="summarize"), replace(CLAUDE, agent="summarizer"), GPT]), []),
    "two-sessions": ([Turn([GPT], "session-a"), Turn([CLAUDE], "session-b", (CLAUDE, GPT))] * 2, []),
}

providers = Providers(["openai", "azure", "anthropic"])
exporter = InMemorySpanExporter()
tracing = TracerProvider(resource=Resource.create({"service.name": "py-pydantic-ai"}))
tracing.add_span_processor(SimpleSpanProcessor(exporter))
Agent.instrument_all(InstrumentationSettings(tracer_provider=tracing))


def model_of(step):
    url = providers.urls[step.provider]
    client = {"api_key": "test", "max_retries": 0}
    if step.provider == "anthropic":
        return AnthropicModel(
            step.model, provider=AnthropicProvider(anthropic_client=AsyncAnthropic(base_url=url, **client))
        )
    if step.provider == "azure":
        azure = AsyncAzureOpenAI(azure_endpoint=url, api_version="2024-10-21", **client)
        return OpenAIChatModel(step.model, provider=AzureProvider(openai_client=azure))
    return OpenAIChatModel(step.model, provider=OpenAIProvider(openai_client=AsyncOpenAI(base_url=url, **client)))


async def play(turn):
    models = [model_of(step) for step in turn.chain]
    agent = Agent(FallbackModel(*models) if len(models) > 1 else models[0], name="assistant")

    @agent.tool_plain
    async def summarize() -> str:
        summarizer = Agent(model_of(CLAUDE), name="summarizer")
        return (await summarizer.run("Summarize.", conversation_id=turn.session)).output

    providers.steps = list(turn.steps)
    try:
        if turn.stream:
            async with agent.run_stream("Hello.", conversation_id=turn.session) as result:
                await result.get_output()
        else:
            await agent.run("Hello.", conversation_id=turn.session)
    except FallbackExceptionGroup:
        assert turn.steps[-1].status != 200, "a turn that should have been answered failed"
    assert not providers.steps and not providers.strays, f"off script: {providers.steps} {providers.strays}"
    spans = exporter.get_finished_spans()
    exporter.clear()
    return spans


def describe(number, turn, step):
    alias = f" (answered as {step.answered_as})" if step.answered_as else ""
    result = "ok" if step.status == 200 else f"http-{step.status}"
    return (
        f"turn {number} {turn.session or 'no-session'} {step.agent} chat {step.provider} {step.model}{alias}: {result}"
    )


async def main():
    cases = []
    for name, (scenario, expect) in SCENARIOS.items():
        file = f"traces/{FOLDER}/{name}.jsonl"
        write_traces(file, [await play(turn) for turn in scenario])
        script = [describe(number, turn, step) for number, turn in enumerate(scenario, 1) for step in turn.steps]
        cases.append({"file": file, "script": script, "expect": expect})
    setup = "Fallback by FallbackModel. Session: agent.run(conversation_id=...)."
    if HIDES_FAILURES:
        setup += " A failed attempt has no span."
    write_cases(FOLDER, {"setup": setup, "packages": PACKAGES}, cases)


asyncio.run(main())
