export { Rollouts, type ConnectOptions, type Started } from './rollouts.js';
export { RolloutError, type RolloutErrorCode } from './errors.js';
export type { PoolResource } from './pool-resources.js';
export type { RolloutRecord } from './runs.js';
export type { WatchOptions } from './watch.js';
export type { ResolvedImage } from '../model/image.js';
export type { Pool, PoolSpec } from '../model/pool.js';
export type { Request, Requests, RolloutOptions } from '../model/requests.js';
export type * from '../model/status.js';
