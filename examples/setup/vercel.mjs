import { registerOTel } from '@vercel/otel';

export async function register() {
  // 'auto' keeps Vercel's own exporter.
  const spanProcessors = ['auto'];
  // Next.js also builds this file for the Edge runtime, which has no sockets.
  if (process.env.NEXT_RUNTIME !== 'edge') {
    const { FallbackAlertProcessor } = await import('otel-fallback-alert');
    spanProcessors.unshift(new FallbackAlertProcessor());
  }
  registerOTel({ serviceName: 'support-bot', spanProcessors });
}
