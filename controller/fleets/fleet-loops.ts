import { Informer } from '../../adapters/kube/informer.js';
import { paths } from '../../adapters/kube/paths.js';
import type { FleetResource } from '../../model/api/fleet-status.js';
import { warnUnlessCrdIsMissing } from '../errors.js';
import { FleetLoop, type FleetServices } from './fleet-loop.js';

/** One loop for each BootcFleet. */
export class FleetLoops {
  readonly fleets: Informer<FleetResource>;
  private readonly loops = new Map<string, FleetLoop>();

  constructor(services: FleetServices) {
    const { loops } = this;
    this.fleets = new Informer<FleetResource>(services.kube, {
      path: paths.fleets(),
      keep: (fleet) => fleet,
      onChange: (now, before) => {
        const name = (now ?? before)?.metadata.name ?? '';
        if (now?.metadata.uid === before?.metadata.uid) return;
        loops.get(name)?.stop();
        loops.delete(name);
        const current = (): FleetResource | undefined =>
          this.fleets.error === undefined ? this.fleets.get(name) : undefined;
        if (now) loops.set(name, new FleetLoop(name, current, services));
      },
      onError: warnUnlessCrdIsMissing(services.logger, 'Fleets'),
    });
  }

  stop(): void {
    this.fleets.stop();
    for (const loop of this.loops.values()) loop.stop();
  }
}
