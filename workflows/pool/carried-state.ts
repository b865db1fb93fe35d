import { deflateSync, inflateSync, strFromU8, strToU8 } from 'fflate/browser';
import type { PoolState } from '../../model/pool/state.js';

/** Raise it when the state changes shape, and have `unpack` convert each older version. */
export const STATE_VERSION = 1;

/** Compressed, because the names of 5,000 nodes alone would come near the limit for one payload. */
export function pack(state: PoolState): Uint8Array {
  return deflateSync(strToU8(JSON.stringify({ version: STATE_VERSION, state })), { level: 1 });
}

export function unpack(carried: Uint8Array): PoolState {
  const { version, state } = JSON.parse(strFromU8(inflateSync(carried))) as { version: number; state: PoolState };
  // A plain error parks the run until a worker that knows this version takes it.
  if (version !== STATE_VERSION) throw new Error(`This worker reads state version ${STATE_VERSION}, not ${version}.`);
  return state;
}
