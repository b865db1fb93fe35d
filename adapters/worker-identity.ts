/** A worker names its cluster in its Temporal identity, which clients can read without a worker's help. */
import { hostname } from 'node:os';
import { clip } from '../model/text/text.js';
import type { ClusterChoice } from './kube/connection.js';

const MAX_NAME_LENGTH = 200;
const UID_SHOWN = 8;

export interface ClusterIdentity {
  name: string;
  /** Of the namespace kube-system. Unset if it could not be read. */
  uid?: string;
}

/** It begins as Temporal's default identity does. */
export function workerIdentity({ name, uid = '' }: ClusterIdentity): string {
  return `${process.pid}@${hostname()} cluster-uid=${uid} cluster=${clip(name, MAX_NAME_LENGTH)}`;
}

/** Undefined for a worker of 0.1.0. */
export function clusterOfWorker(identity: string): ClusterIdentity | undefined {
  const [, uid, name] = /^\S+ cluster-uid=(\S*) cluster=(.+)$/s.exec(identity) ?? [];
  return name === undefined ? undefined : { name, uid: uid || undefined };
}

/** The UID is shown because names can be alike: inside many clusters, the API server has the same address. */
export function describeCluster({ name, uid }: ClusterIdentity): string {
  return uid ? `${name} (UID ${uid.slice(0, UID_SHOWN)})` : name;
}

export function nameOfChoice({ context }: ClusterChoice, server: string): string {
  return context ? `${context} at ${server}` : server;
}
