/** Compares what a rollout does and says with what the world knows. It shares no logic with the planner. */
import type { Plan } from '../../../model/pool/planner/plan.js';
import type { Host, HostEvent } from '../../../model/simulation/host.js';
import { NEW, pinned } from '../../support/model.js';
import type { Scenario } from './scenarios.js';
import type { World } from './world.js';

export function check(holds: unknown, problem: string) {
  if (!holds) throw new Error(problem);
}

export class Referee {
  private batch = 0;

  constructor(
    private readonly scenario: Scenario,
    private readonly world: World,
  ) {}

  /** The pods of a node that is down, and a node that is being removed, show nothing. */
  private get showing() {
    const { shown, hosts } = this.world;
    const isEvidence = ({ node }: Host) => !node.retiring && (node.ready || this.scenario.flaw === 'relapses');
    return hosts.filter((host) => shown.has(host.node.name) && isEvidence(host)).map(({ node }) => node.name);
  }

  see(event: HostEvent, { node, bootc }: Host) {
    if ((event !== 'cordon' && event !== 'reboot') || bootc?.spec.desiredImage !== pinned(NEW)) return;
    const { flaw, rollout } = this.scenario;
    const { shown, simulation, checkHasFailed } = this.world;
    const { showing } = this;
    const hasFailed = (name: string) => simulation.nowMs >= shown.get(name)! + rollout.failureGraceSeconds * 1000;
    const isTolerated = flaw === 'relapses' && showing.every(hasFailed) && showing.length < rollout.haltAfterFailures;
    check(showing.length === 0 || isTolerated, `${node.name} followed while the flaw showed on ${showing}.`);
    check(!checkHasFailed, `${node.name} followed a failed check.`);
  }

  seePlan({ changes, finish }: Plan) {
    const isRejected = changes.some(({ kind }) => kind === 'rollBack');
    check(!isRejected || this.scenario.flaw, 'A good image was rejected.');
    const batch = Math.max(this.batch, ...changes.map((change) => (change.kind === 'enter' ? change.batch : 0)));
    const passes = batch > this.batch || finish?.phase === 'Succeeded';
    this.batch = batch;
    check(
      !passes || (this.showing.length === 0 && !this.world.checkHasFailed),
      'A batch passed with its flaw showing.',
    );
  }

  seeEnd() {
    const { simulation, hosts } = this.world;
    const { result, status } = simulation.state;
    const says = JSON.stringify(result?.message ?? status.waits);
    check(this.scenario.flaw || result?.phase === 'Succeeded', `A good image did not get through: ${says}`);
    if (!result) return check(status.phase === 'Halted', `It neither ends nor halts: ${says}`);
    const named = [...result.skipped, ...result.differences!.flatMap(({ nodes }) => nodes)];
    for (const { node, image } of hosts) {
      const isRight = (image === pinned(NEW)) === (result.phase === 'Succeeded');
      check(isRight || named.includes(node.name), `It claims ${says}, but ${node.name} runs ${image}.`);
    }
  }

  /** The resource's status, once nothing more is to be started. */
  seeResource({ conditions, deployedDigest }, isRejected: boolean) {
    const { hosts } = this.world;
    const isReady = conditions.some(({ type, status }) => type === 'Ready' && status === 'True');
    const allRun = (digest: string) => hosts.every(({ image, node }) => image.endsWith(digest) || node.retiring);
    check(isReady === (!isRejected && allRun(NEW.digest)), `Ready is ${isReady}: ${JSON.stringify(conditions)}`);
    check(
      deployedDigest !== NEW.digest || allRun(NEW.digest),
      'deployedDigest names an image that the pool is not on.',
    );
  }
}
