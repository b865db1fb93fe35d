import type { KubeClient } from '../../adapters/kube/client.js';
import { paths } from '../../adapters/kube/paths.js';
import { waitFor } from '../wait.js';
import { checkHistory, type SafetyReport } from './check-history.js';
import { Recording } from './recording.js';
import type { EndState, Note, RefereeOptions, TimedNote, Violation } from './options.js';

export { claimOfResource, claimOfSummary } from './claims.js';
export { Recording };
export type { EndState, Note, RefereeOptions, Violation };

/** Checks the safety rules from outside: it watches the API server, and never asks a workflow. */
export class Referee {
  private readonly notes: TimedNote[] = [];

  /** On a recording that others share. `start` makes one of its own. */
  constructor(
    private readonly recording: Recording,
    private readonly options: RefereeOptions,
  ) {}

  static async start(kube: KubeClient, options: RefereeOptions): Promise<Referee> {
    return new Referee(await Recording.start(kube), options);
  }

  async note(note: Note): Promise<void> {
    const revision = note.kind === 'text' ? { version: 0, atMs: Date.now() } : await this.recording.now();
    this.notes.push({ ...note, ...revision });
  }

  /** Every rule broken so far. It catches up with the API server first. */
  async violations(endState?: EndState): Promise<Violation[]> {
    const published = this.options.secrets?.length ? await this.published() : [];
    const { version } = await this.recording.catchUp();
    const { changes, startVersion } = this.recording;
    const notes = [...this.notes, ...published];
    const whole = changes.filter((change) => change.version <= version);
    return checkHistory({ changes: whole, notes, startVersion }, this.options, endState).violations;
  }

  /** Like `permissions` and `peakOut`, it tells what has been recorded: call `violations` first to catch up. */
  cordonOrder(): string[] {
    return this.soFar().cordonOrder;
  }

  /** How many times the node was permitted to reboot. */
  permissions(node: string): number {
    return this.soFar().permissions.get(node) ?? 0;
  }

  /** The most nodes that we had out at once. */
  peakOut(): number {
    return this.soFar().peakOut;
  }

  stop(): void {
    this.recording.stop();
  }

  private soFar(): SafetyReport {
    const { changes, startVersion } = this.recording;
    return checkHistory({ changes, notes: this.notes, startVersion }, this.options);
  }

  /** What anyone who can read the cluster sees of a rollout. */
  private published(): Promise<TimedNote[]> {
    const sources = Object.entries({ 'the events': paths.events(), 'the BootcNodes': paths.bootcNodes() });
    return Promise.all(
      sources.map(async ([source, path]) => {
        const text = JSON.stringify(await waitFor(() => this.recording.kube.list(path)));
        return { kind: 'text' as const, source, text, version: 0, atMs: Date.now() };
      }),
    );
  }
}
