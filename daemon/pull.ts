import type { BootcNodeStatus } from '../model/api/bootc-node.js';
import { messageOf } from '../model/text/text.js';
import { describeFailure, outputOf, type HostApi } from './host.js';
import { parseObject } from './json.js';
import { journalCursor, journalError, systemdVersion } from './systemd.js';

const UNIT = 'bootc-rollout-pull.service';
const PROGRESS_PIPE = '/run/bootc-rollout/progress';
const PROGRESS_INTERVAL_MS = 5_000;
/** The release that added `OpenFile=`, the only way to give a unit a descriptor without a shell. */
const OPEN_FILE_SINCE_SYSTEMD = 253;
const STOP_AGAIN_MS = 250;
const EXIT_UNIT_NOT_LOADED = 5;
const LOW_PRIORITY = ['IOSchedulingClass=best-effort', 'IOSchedulingPriority=7', 'Nice=10'];
/** Weights count only among siblings, so this is beside kubepods.slice. A dash in the name would give it a parent. */
const SLICE = 'bootc_rollout.slice';
/** Low but not idle: on a node whose pods use all there is, the pull still gets its share and ends. */
const SLICE_WEIGHTS = ['CPUWeight=10', 'IOWeight=10'];

export interface PullPlan {
  image: string;
  switchOptions: string[];
  /** systemd runs this when `switch` ends, however it ends and even if the daemon is gone. */
  afterwards?: string[];
  withProgress: boolean;
}

/** Ends any pull of ours, including one that an earlier daemon left. Its layers stay for the next. */
export async function stopPullUnit(host: HostApi): Promise<void> {
  const argv = ['systemctl', 'stop', UNIT];
  const result = await host.run(argv);
  if (result.code !== 0 && result.code !== EXIT_UNIT_NOT_LOADED) throw new Error(describeFailure(argv, result));
}

/** One `bootc switch`, in a transient unit: outside the pod's memory limit, and behind the pods for CPU and disk. */
export class Pull {
  state: { kind: 'running' } | { kind: 'done' } | { kind: 'failed'; cause: string } = { kind: 'running' };
  download: BootcNodeStatus['download'];
  private progressAtMs = Date.now();
  private readonly ended: Promise<void>;

  constructor(
    private readonly host: HostApi,
    private readonly plan: PullPlan,
    private readonly onChange: () => void,
  ) {
    this.ended = this.run()
      .then(() => void (this.state = { kind: 'done' }))
      .catch((error) => void (this.state = { kind: 'failed', cause: messageOf(error) }))
      .finally(onChange);
  }

  async cancel(): Promise<void> {
    // More than once, because the unit may not exist yet.
    while (this.state.kind === 'running') {
      await stopPullUnit(this.host);
      await Promise.race([this.ended, new Promise((resolve) => setTimeout(resolve, STOP_AGAIN_MS).unref())]);
    }
  }

  private async run(): Promise<void> {
    const { image, switchOptions, afterwards } = this.plan;
    await outputOf(this.host, ['systemctl', 'set-property', '--runtime', SLICE, ...SLICE_WEIGHTS]);
    const cursor = await journalCursor(this.host);
    const closePipe = await this.openProgressPipe();
    const properties = [
      ...LOW_PRIORITY,
      ...(afterwards ? [`ExecStopPost=-${afterwards.join(' ')}`] : []),
      ...(closePipe ? [`OpenFile=${PROGRESS_PIPE}`] : []),
    ].map((property) => `--property=${property}`);
    const command = ['bootc', 'switch', ...switchOptions, ...(closePipe ? ['--progress-fd', '3'] : []), image];
    const unit = ['--unit', UNIT, `--slice=${SLICE}`, ...properties];
    const result = await this.host
      .run(['systemd-run', '--wait', '--collect', '--quiet', ...unit, ...command], 0)
      .finally(closePipe);
    if (result.code === 0) return;
    // The unit's output is in the journal: SELinux does not let it write to a pipe of the pod's.
    const logged = cursor && (await journalError(this.host, UNIT, `--after-cursor=${cursor}`));
    throw new Error(describeFailure(['bootc', 'switch', image], { ...result, stderr: logged ?? result.stderr }));
  }

  /** Progress is optional, so an error here does not fail the pull. */
  private async openProgressPipe(): Promise<(() => void) | undefined> {
    try {
      if (!this.plan.withProgress || !((await systemdVersion(this.host)) >= OPEN_FILE_SINCE_SYSTEMD)) return undefined;
      return await this.host.readPipe(PROGRESS_PIPE, (line) => this.noteProgress(line));
    } catch {
      return undefined;
    }
  }

  private noteProgress(line: string): void {
    if (Date.now() - this.progressAtMs < PROGRESS_INTERVAL_MS) return;
    const { type, task, bytes, bytesTotal } = parseObject(line) ?? {};
    if (type !== 'ProgressBytes' || task !== 'pulling') return;
    if (!Number.isSafeInteger(bytes) || !Number.isSafeInteger(bytesTotal)) return;
    this.download = { bytes: Number(bytes), bytesTotal: Number(bytesTotal) };
    this.progressAtMs = Date.now();
    this.onChange();
  }
}
