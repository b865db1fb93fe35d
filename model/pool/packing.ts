import { deflateSync, inflateSync, strFromU8, strToU8 } from 'fflate/browser';

/** Compressed JSON. The names of 5,000 nodes alone would come near Temporal's limit for one payload. */
export function pack(value: object): Uint8Array {
  return deflateSync(strToU8(JSON.stringify(value)), { level: 1 });
}

export function unpack<Value>(packed: Uint8Array): Value {
  return JSON.parse(strFromU8(inflateSync(packed))) as Value;
}
