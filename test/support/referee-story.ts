import { hostFacts, nodeFacts, podFacts } from '../../sandbox/referee/facts.js';
import { checkHistory } from '../../sandbox/referee/check-history.js';

export const OLD = 'registry.test/os@sha256:old';
export const NEW = 'registry.test/os@sha256:new';
const deployment = (image) => image && { image, imageDigest: image.split('@')[1] };

/** Writes the history of nodes a, b and c, as the API server would tell it. Each write is a second after the last. */
class Story {
  changes = [];
  notes = [];
  version = 0;
  states = new Map();

  constructor(readonly terms = {}) {
    for (const name of ['a', 'b', 'c']) this.node(name, {}).host(name, {});
  }

  write(kind, name, defaults, change, toFacts) {
    const state = { ...defaults, ...this.states.get(`${kind}/${name}`), ...change };
    this.states.set(`${kind}/${name}`, state);
    this.version++;
    this.changes.push({ kind, ...this.now(), facts: toFacts(state), gone: change.gone });
    return this;
  }

  now() {
    return { version: this.version, atMs: this.version * 1000 };
  }

  node(name, change) {
    const defaults = { uid: `uid-${name}`, ready: true, bootID: 'first', ours: [], labels: {}, annotations: {} };
    return this.write('node', name, defaults, change, ({ uid, ready, bootID, ours, cordoned, ...marks }) =>
      nodeFacts({
        metadata: {
          ...{ name, uid, labels: { pool: 'p', ...marks.labels }, annotations: marks.annotations },
          deletionTimestamp: marks.deletionTimestamp,
          managedFields: ours.map((concern) => ({ manager: `bootc-rollout/${concern}`, fieldsV1: marks.fieldsV1 })),
        },
        spec: { unschedulable: cordoned, taints: marks.taints },
        status: { conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }], nodeInfo: { bootID } },
      }),
    );
  }

  host(name, change) {
    const defaults = { state: 'Staged', booted: OLD, staged: NEW, bootId: 'first', doing: 'Staged', isCurrent: true };
    return this.write('host', name, defaults, change, ({ state, booted, staged, bootId, doing, ...rest }) =>
      hostFacts({
        metadata: {
          ...{ name, uid: `host-${name}`, generation: 2, annotations: rest.annotations },
          ownerReferences: [{ kind: 'Node', uid: rest.nodeUid ?? `uid-${name}` }],
        },
        spec: { desiredImage: rest.desired ?? NEW, desiredImageState: state },
        status: {
          ...{ bootId, booted: deployment(booted), staged: deployment(staged) },
          observedGeneration: rest.isCurrent ? 2 : 1,
          conditions: [
            { type: 'Idle', reason: doing },
            { type: 'Degraded', status: rest.degraded ? 'True' : 'False' },
          ],
        },
      }),
    );
  }

  pod(name, change) {
    return this.write('pod', name, { ready: true }, change, ({ node, owner, ready, evicted, terminating, ...rest }) =>
      podFacts({
        metadata: {
          ...{ name, namespace: 'shop', uid: name, labels: rest.labels, deletionTimestamp: terminating },
          ownerReferences: [{ kind: owner ?? 'ReplicaSet', name: 'owner', controller: true }],
        },
        spec: { nodeName: node, tolerations: rest.tolerations },
        status: {
          phase: rest.phase,
          containerStatuses: [{ state: { waiting: rest.crashing && { reason: 'CrashLoopBackOff' } } }],
          conditions: [
            { type: 'Ready', status: ready ? 'True' : 'False' },
            { type: 'DisruptionTarget', reason: evicted && 'EvictionByEvictionAPI' },
          ],
        },
      }),
    );
  }

  note(note) {
    this.notes.push({ ...note, ...this.now() });
    return this;
  }

  /** The last write reaches the referee this much later, over a watch that broke just before it. */
  late(ms) {
    const change = this.changes.at(-1);
    Object.assign(change, { earliestMs: change.atMs - 1, atMs: change.atMs + ms });
    return this;
  }

  takeOut = (name) => this.node(name, { cordoned: true, ours: ['slot', 'cordon'] });
  permit = (name) => this.host(name, { state: 'Booted' });
  goDown = (name) => this.host(name, { doing: 'Rebooting' }).host(name, { state: 'Staged' });
  report = (name, booted = NEW) => this.host(name, { booted, staged: NEW, bootId: 'second', doing: 'Idle' });
  comeUp = (name, booted = NEW) => this.node(name, { bootID: 'second' }).report(name, booted);
  giveBack = (name) => this.node(name, { cordoned: false, ours: [] });
  reboot = (name, booted = NEW) => this.takeOut(name).permit(name).goDown(name).comeUp(name, booted);
  update = (name) => this.reboot(name).giveBack(name);
  /** Lets more time pass than a grant can take. */
  idle = (seconds = 10) => ((this.version += seconds), this);

  check(ending?) {
    const terms = { nodeSelector: { pool: 'p' }, maxUnavailable: 1, ...this.terms };
    // Three watches deliver in no common order.
    const changes = this.changes.toSorted((a, b) => a.kind.localeCompare(b.kind));
    return checkHistory({ changes, notes: this.notes, startVersion: 0 }, terms, ending);
  }
}

export const story = (terms?) => new Story(terms);
