/** An open incident, as the board lists it. */
export function incidentState(fields = {}) {
  const severity = { degraded: 'info', fallback: 'warning', down: 'critical' }[fields.level ?? 'fallback'];
  return {
    severity,
    summary: 'on the fallback: all requests go to a fallback',
    incident: {
      id: 'a1',
      status: 'open',
      level: 'fallback',
      worstLevel: 'fallback',
      service: 'support-bot',
      environment: 'production',
      primary: { provider: 'openai', model: 'gpt-4o-2024-08-06' },
      fallbacks: [{ provider: 'anthropic', model: 'claude-sonnet-4-5' }],
      startedAt: new Date().toISOString(),
      sessions: 41,
      failedCalls: 59,
      fallbackCalls: 1204,
      reasons: { timeout: 2, rate_limit: 57 },
      ...fields,
    },
    trace: { id: 'abc', url: 'https://jaeger.example/trace/abc' },
  };
}
