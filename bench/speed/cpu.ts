import { readFileSync } from 'node:fs';
import { cpus } from 'node:os';
import type { Sandbox } from '../../sandbox/sandbox.js';
import { sum } from './figures.js';

const TICKS_A_SECOND = 100;

/** CPU seconds, by who used them. */
export type CpuProfile = Record<string, number>;

export function cpuSecondsOf(pid: number | undefined): number {
  if (pid === undefined) return 0;
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'utf8').replace(/.*\) /, '').split(' ').slice(11);
  return (Number(user) + Number(system)) / TICKS_A_SECOND;
}

/** Returns the function that tells where the machine's time has gone since this call. */
export function startCpuProfile(sandbox: Sandbox, workerPids: readonly number[]): () => CpuProfile {
  const read = (): CpuProfile => {
    const times = cpus().map((cpu) => cpu.times);
    const known = {
      workers: sum(workerPids.map(cpuSecondsOf)),
      "the sandbox's Temporal": cpuSecondsOf(sandbox.temporal.pid),
      'API server': cpuSecondsOf(sandbox.apiServer.pid),
      'controllers and scheduler': cpuSecondsOf(sandbox.controllerManager.pid) + cpuSecondsOf(sandbox.scheduler.pid),
      'simulated nodes and referee': cpuSecondsOf(process.pid),
    };
    const busy = sum(times.map(({ user, nice, sys, irq }) => user + nice + sys + irq)) / 1000;
    const idle = sum(times.map((time) => time.idle)) / 1000;
    return { ...known, 'etcd and all else': busy - sum(Object.values(known)), idle };
  };
  const before = read();
  return () => Object.fromEntries(Object.entries(read()).map(([who, now]) => [who, now - (before[who] ?? 0)]));
}
