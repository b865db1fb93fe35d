import { paths } from '../../../adapters/kube/paths.js';
import { POD_ANNOTATIONS } from '../../../sandbox/fleet.js';
import { HOSTNAME_LABEL } from '../../../model/api/names.js';
import { createDaemonSet, createDeployment } from '../../../sandbox/workloads.js';
import { HEADERS_SECRET, NAMESPACE, type ChaosEnvironment } from '../environment.js';
import { APPS, ChaosPool } from '../pool.js';
import { Endpoints } from './endpoints.js';
import type { Ingredient } from './ingredients.js';
import { scenarioOf } from './scenario.js';

const MINUTE_MS = 60_000;
const FREEZE_MS = 10_000;
const HOOK_TYPES = ['pre-drain', 'post-reboot', 'post-batch-rollout'];

/** A pool that is given one image, good or bad, which the rollout has to judge. */
export class ImagePool extends ChaosPool {
  readonly endpoints = new Endpoints(this);
  readonly ingredients = new Set<Ingredient>();
  /** Nodes that were removed, or deleted for a while. A batch may take another in place of each. */
  readonly lost = new Set<string>();
  /** No node may reboot before this. */
  opensAtMs = 0;
  private address = '';

  constructor(
    env: ChaosEnvironment,
    seed: number,
    readonly scenario = scenarioOf(seed),
  ) {
    super(env, seed, scenario.settings);
  }

  get target(): string {
    return this.env.services.images.new.digest;
  }

  runsTarget(name: string): boolean {
    return this.machine(name)?.bootedDigest === this.target;
  }

  markCovered(ingredient: Ingredient): void {
    this.ingredients.add(ingredient);
  }

  /** Like `markCovered`, and it also enters the seed's log. */
  recordFault(ingredient: Ingredient, detail?: string): void {
    this.markCovered(ingredient);
    this.env.record({ fault: ingredient, pool: this.name, detail });
  }

  override async setUp(): Promise<void> {
    this.address = await this.endpoints.listen();
    await super.setUp();
  }

  override async tearDown(): Promise<void> {
    const { env } = this;
    if (this.scenario.isResource) await env.retry(() => env.kube.delete(paths.pools(this.name)));
    await super.tearDown();
    this.endpoints.close();
  }

  protected override async createWorkloads(): Promise<void> {
    const { flaw, appIsOnEveryNode, hasBrokenApp } = this.scenario;
    const { kube } = this.env;
    const placed = { namespace: NAMESPACE, nodeSelector: { site: this.name } };
    const crashes = { [POD_ANNOTATIONS.crashesOn]: this.target };
    const staysUnready = { [POD_ANNOTATIONS.unreadyOn]: this.target };
    const annotations = flaw === 'pods crash' ? crashes : flaw === 'pods stay unready' ? staysUnready : undefined;
    const [web, broken] = [`${this.name}-web`, `${this.name}-broken`];
    // A budget would stop a bad image by itself, and so hide a rollout that does not.
    const size = appIsOnEveryNode ? this.onEveryNode(web) : { replicas: 3 };
    const budget = annotations ? undefined : { maxUnavailable: 1 };
    const alwaysCrashes = { annotations: { [POD_ANNOTATIONS.crashesOn]: '*' }, wait: false };
    await Promise.all([
      createDeployment(kube, { ...placed, name: web, annotations, budget, ...size }),
      flaw === 'DaemonSet crashes' &&
        createDaemonSet(kube, { ...placed, name: `${this.name}-agent`, annotations: crashes }),
      hasBrokenApp &&
        createDeployment(kube, { ...placed, name: broken, ...alwaysCrashes, ...this.onEveryNode(broken) }),
    ]);
  }

  protected override rollout(): object {
    const { hooks: onFailure, hasAnalysis } = this.scenario;
    const { address } = this;
    const hook = { name: 'check', onFailure, headersFrom: HEADERS_SECRET };
    const hooks = onFailure && HOOK_TYPES.map((type) => ({ ...hook, type, url: `${address}/${type}` }));
    const query = 'max(errors{node=~"{{updatedNodes}}"})';
    const reading = { name: 'errors', address, query, max: 0.5, intervalSeconds: 3, headersFrom: HEADERS_SECRET };
    return { ...super.rollout(), hooks, analysis: hasAnalysis ? [reading] : [], ...this.closure() };
  }

  /** A replica that has no node would keep a batch from passing, so the apps shrink with the pool. */
  override async removeNode(name: string): Promise<void> {
    const { env, scenario } = this;
    await super.removeNode(name);
    const apps = [scenario.appIsOnEveryNode && 'web', scenario.hasBrokenApp && 'broken'];
    for (const app of apps.filter(Boolean)) {
      const path = `${APPS}/deployments/${this.name}-${app}`;
      if (await env.find(path)) await env.retry(() => env.kube.patch(path, { spec: { replicas: this.members.size } }));
    }
  }

  private onEveryNode(app: string): { replicas: number; podSpec: object } {
    const oneToANode = { labelSelector: { matchLabels: { app } }, topologyKey: HOSTNAME_LABEL };
    const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [oneToANode] } };
    return { replicas: this.names.length, podSpec: { affinity } };
  }

  /** Counted from the first manifest. A window can open only on the minute. */
  private closure(): object {
    const { closure } = this.scenario;
    if (!closure) return {};
    const endsAtMs = Date.now() + FREEZE_MS;
    this.opensAtMs ||= closure === 'freeze' ? endsAtMs : Math.ceil(endsAtMs / MINUTE_MS) * MINUTE_MS;
    const opensAt = new Date(this.opensAtMs).toISOString();
    if (closure === 'window') return { windows: [{ start: opensAt.slice(11, 16), length: '4h' }] };
    return { freezes: [{ from: new Date(this.opensAtMs - MINUTE_MS).toISOString(), to: opensAt }] };
  }
}
