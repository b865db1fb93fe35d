import { expect, onTestFinished, vi } from 'vitest';
import { KubeError } from '../../../adapters/kube/errors.js';
import { daemonIs, degradation, reportIsCurrent } from '../../../model/api/bootc-node.js';
import { findCondition } from '../../../model/kube/objects.js';
import { runOn } from '../../../sandbox/host/programs.js';
import { SimulatedHost } from '../../../sandbox/host/simulated-host.js';

export const digest = (character) => `sha256:${character.repeat(64)}`;
export const image = (character) => `registry.example/acme/os@${digest(character)}`;
export const [OLD, NEW, OTHER] = ['a', 'b', 'c'].map(image);

/** One BootcNode with the API server's rules for versions, generations and conditional writes. */
class OneNodeApi {
  node;
  version = 0;
  statusWrites = [];
  secrets = {};
  secretReads = 0;
  /** Hooks around a status write. They may throw, or change the node. */
  beforeWrite;
  afterWrite;
  /** What the CRD keeps of a status. */
  prune = (status) => status;
  watchIsSilent = false;

  constructor(private onEvent) {}

  store(node) {
    this.node = node && JSON.parse(JSON.stringify(node));
    if (this.node) this.node.metadata.resourceVersion = `${++this.version}`;
    const event = structuredClone(this.node);
    if (!this.watchIsSilent) queueMicrotask(() => this.onEvent(event));
  }

  setSpec(changes) {
    const { metadata, spec, status } = this.node ?? {
      metadata: { name: 'n1', uid: `uid-${this.version}`, generation: 0 },
      spec: { desiredImageState: 'Staged' },
    };
    this.store({
      metadata: { ...metadata, generation: metadata.generation + 1 },
      spec: { ...spec, ...changes },
      status,
    });
  }

  async find() {
    return structuredClone(this.node);
  }

  async get(path) {
    this.secretReads++;
    const secret = this.secrets[path.split('/').at(-1)];
    if (!secret) throw new KubeError('The Kubernetes API answered 404: not found', 404);
    return secret;
  }

  async replace(_path, { metadata, status }) {
    this.beforeWrite?.(status);
    if (!this.node) throw new KubeError('not found', 404);
    if (metadata.resourceVersion !== this.node.metadata.resourceVersion) throw new KubeError('conflict', 409);
    this.statusWrites.push(status);
    this.store({ ...this.node, status: this.prune(structuredClone(status)) });
    const written = structuredClone(this.node);
    this.afterWrite?.(status);
    return written;
  }
}

export const activityIn = (status) => findCondition(status?.conditions, 'Idle')?.reason;

/** The real daemon on a simulated host, under a fake clock. */
export function rig(options = {}) {
  vi.useFakeTimers();
  const commands = [];
  const logs = [];
  const hooks = { onCommand: undefined };
  const api = new OneNodeApi((node) => host.deliver(node));
  const host = new SimulatedHost({
    name: 'n1',
    image: OLD,
    kube: api,
    log: (_level, message) => logs.push(message),
    onCommand: (argv) => {
      commands.push(argv.join(' '));
      return hooks.onCommand?.(argv.join(' '));
    },
    ...options,
  });
  onTestFinished(async () => {
    await host.stop();
    vi.useRealTimers();
  });
  host.startDaemon();
  const wait = (ms = 2_000) => vi.advanceTimersByTimeAsync(ms);
  return {
    api,
    host,
    machine: host.machine,
    files: host.machine.files,
    commands,
    logs,
    hooks,
    wait,
    async set(changes) {
      api.setSpec(changes);
      await wait();
    },
    async restartDaemon() {
      host.stopDaemon();
      host.startDaemon();
      await wait();
    },
    byHand: (command) => runOn(host.machine, command.split(' ')),
    ran: (text) => commands.filter((command) => command.includes(text)).length,
    status: () => api.node.status,
    idleMessage: () => findCondition(api.node.status.conditions, 'Idle').message,
    /** Checks the report about the current spec. Without `problem`, the node must not be Degraded. */
    expectReport(activity, problem = undefined) {
      if (problem) expect(degradation(api.node)).toMatch(problem);
      else expect(degradation(api.node)).toBeUndefined();
      expect(activityIn(api.node.status)).toBe(activity);
      expect(daemonIs('Idle', api.node)).toBe(findCondition(api.node.status.conditions, 'Idle').status === 'True');
      expect(reportIsCurrent(api.node)).toBe(true);
    },
  };
}
