import type { SearchAttributeUpdatePair } from '@temporalio/common';
import { setCurrentDetails } from '@temporalio/workflow';
import { SEARCH_ATTRIBUTES } from '../model/api/names.js';

type Name = keyof typeof SEARCH_ATTRIBUTES;

/** Null removes one. */
export function searchAttributes<Value extends string | null>(
  values: Partial<Record<Name, Value>>,
): (SearchAttributeUpdatePair & { key: { type: 'KEYWORD' }; value: Value })[] {
  return (Object.entries(values) as [Name, Value][]).map(([name, value]) => ({
    key: { name: SEARCH_ATTRIBUTES[name], type: 'KEYWORD' },
    value,
  }));
}

/** Sets what Temporal Web shows. It runs in replays too, on older states, so a fault in it must not fail the task. */
export function showDetails(render: () => string): void {
  try {
    setCurrentDetails(render());
  } catch {
    setCurrentDetails('');
  }
}
