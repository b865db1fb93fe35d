import type { HostApi } from './host.js';
import { asObject, parseObject, type JsonObject } from './json.js';
import type { Boot } from './systemd.js';
import type { TargetImage } from './target.js';

const RECORDS_FILE = '/var/lib/bootc-rollout/daemon.json';

/** One write of `desiredImageState: Booted`. */
export interface Permission {
  uid: string;
  generation: number;
  desiredImage: string;
  rebootId?: string;
}

/** A reboot between its permission and the boot. Each step is recorded before it is taken. */
export interface RebootAttempt {
  permission: Permission;
  target: TargetImage;
  soft: boolean;
  boot: Boot;
  startedAtMs: number;
  step: { kind: 'announcing' } | { kind: 'issued' } | { kind: 'disarming'; cause: string };
}

/** The last attempt, kept until the host is seen to be where that should have taken it. */
export interface RebootOutcome {
  permission: Permission;
  failure?: string;
  /** The permission is withdrawn and the host is ready for another, so the failure no longer makes it Degraded. */
  recovered?: boolean;
}

export interface RecordFile {
  /** The permission that still stands in the spec but has been used. */
  spent?: Permission;
  attempt?: RebootAttempt;
  outcome?: RebootOutcome;
  /** The last `spec.rebootId` for which the host has rebooted. */
  rebootId?: string;
  /** The image that we staged. bootc can fail after staging, and would not redo the rest. */
  pulled?: { image: string; complete: boolean };
}

/** What must outlive the process and the boot. It is on the host because bootc-operator's CRD has no room for it. */
export class Records {
  current: Readonly<RecordFile> = {};
  /** How the file was found at the start. */
  found?: 'intact' | 'missing' | 'damaged';

  constructor(private readonly host: HostApi) {}

  async load(): Promise<void> {
    if (this.found) return;
    const text = await this.host.readFile(RECORDS_FILE);
    const parsed = parseObject(text ?? '');
    const saved = parsed && isUsable(parsed) ? parsed : undefined;
    this.current = saved ?? {};
    this.found = saved ? 'intact' : text === undefined ? 'missing' : 'damaged';
  }

  async update(changes: RecordFile): Promise<void> {
    const next = { ...this.current, ...changes };
    const text = JSON.stringify(next);
    if (text === JSON.stringify(this.current)) return;
    await this.host.writeFile(RECORDS_FILE, text);
    this.current = next;
    this.found = 'intact';
  }
}

/** The file outlives the daemon, so another release or a person may have written it. */
function isUsable({ attempt, outcome }: JsonObject): boolean {
  const has = (record: unknown, ...parts: string[]): boolean =>
    record === undefined || parts.every((part) => asObject(asObject(record)?.[part]));
  return has(attempt, 'permission', 'target', 'boot', 'step') && has(outcome, 'permission');
}
