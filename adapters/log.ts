import { pino, type Logger } from 'pino';

export type { Logger };

/** JSON lines on standard output. */
export function createLogger(component: string): Logger {
  return pino({
    level: process.env.LOG_LEVEL ?? 'info',
    base: { component },
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
}
