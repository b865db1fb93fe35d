/** Pipelines rely on these numbers. `docs/cli.md` lists them. */
export const EXIT = {
  ok: 0,
  /** Any failure that has no code of its own, such as a refused rollout or request. */
  failed: 1,
  /** A bad argument or pool file. */
  badInput: 2,
  /** `plan` found something that would block. */
  wouldBlock: 3,
  /** Temporal cannot be reached, or no worker answers. */
  unavailable: 4,
  halted: 5,
  rolledBack: 6,
  aborted: 7,
  /** The rollout or rollback has ended, and some nodes do not run what they should. */
  differs: 8,
} as const;

export type ExitCode = (typeof EXIT)[keyof typeof EXIT];
