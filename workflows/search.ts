import type { SearchAttributePair } from '@temporalio/common';
import { SEARCH_ATTRIBUTES } from '../model/api/names.js';

export function searchAttributes(
  values: Partial<Record<keyof typeof SEARCH_ATTRIBUTES, string>>,
): SearchAttributePair[] {
  return Object.entries(values).map(([name, value]) => ({
    key: { name: SEARCH_ATTRIBUTES[name as keyof typeof SEARCH_ATTRIBUTES], type: 'KEYWORD' },
    value,
  }));
}
