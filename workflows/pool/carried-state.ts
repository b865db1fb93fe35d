import { deflateSync, inflateSync, strFromU8, strToU8 } from 'fflate/browser';
import type { Ledger } from '../../model/ledger/ledger.js';

/** Raise it when the ledger changes shape, and have `unpack` convert each older version. */
export const LEDGER_VERSION = 1;

/** Compressed, because the names of 5,000 nodes alone would come near the limit for one payload. */
export function pack(ledger: Ledger): Uint8Array {
  return deflateSync(strToU8(JSON.stringify({ version: LEDGER_VERSION, ledger })), { level: 1 });
}

export function unpack(carried: Uint8Array): Ledger {
  const { version, ledger } = JSON.parse(strFromU8(inflateSync(carried))) as { version: number; ledger: Ledger };
  // A plain error parks the run until a worker that knows this version takes it.
  if (version !== LEDGER_VERSION)
    throw new Error(`This worker reads ledger version ${LEDGER_VERSION}, not ${version}.`);
  return ledger;
}
