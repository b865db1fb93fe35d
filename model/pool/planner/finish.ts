import { bootedImage } from '../../node/predicates.js';
import { runsImage } from '../evidence.js';
import { entry, type Finish, type Member } from '../state.js';
import type { Draft, Machine } from './draft.js';

/** Compares a rollout that has nothing more to do with what the selected nodes run now. */
export function finishOf({ state, survey, isRollback }: Draft): Finish {
  const { pool } = state.rollout;
  const namesWhere = (test: (machine: Machine, member?: Member) => boolean): string[] =>
    [...survey.selected.values()]
      .flatMap((machine) => (test(machine, entry(state.members, machine.name)) ? machine.name : []))
      .sort();
  const differing = (nodes: string[], problem: string, command: string): Finish['differences'] =>
    nodes.length > 0 ? [{ nodes, problem, command }] : [];

  if (isRollback) {
    const pending = namesWhere(({ name }, member) => member?.state === 'pending' || state.leftCordoned.includes(name));
    return {
      phase: 'RolledBack',
      differences: differing(pending, 'Not seen healthy on an earlier image', `bootc-rollout rollback ${pool}`),
      skippedOnRejected: namesWhere((machine, member) => member?.state === 'skipped' && runsImage(state, machine)),
      unreported: namesWhere(({ bootc }, member) => !!state.image && member?.state === 'done' && !bootedImage(bootc)),
    };
  }
  const late = namesWhere((machine, member) => !member && !!state.image && !runsImage(state, machine));
  // The controller starts the next rollout by itself.
  const command = state.owner ? `bootc-rollout status ${pool} --watch` : 'bootc-rollout start FILE';
  return { phase: 'Succeeded', differences: differing(late, 'Joined too late for this rollout', command) };
}
