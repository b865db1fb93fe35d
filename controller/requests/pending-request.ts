import type { KubeClient } from '../../adapters/kube/client.js';
import { paths } from '../../adapters/kube/paths.js';
import type { RequestResource } from '../../model/api/requests.js';
import type { ForwardedRequest, RequestSpec, RequestStatus } from '../../model/api/schema/rollout-request.js';
import { timestamp } from '../../model/status/status.js';
import { clip } from '../../model/text/text.js';
import { wasVerified } from './policy.js';

const MAX_MESSAGE_LENGTH = 2_000;
/** Between the clocks of the API server and of Temporal. */
export const CLOCK_SKEW_MS = 10_000;

export type Claim = NonNullable<RequestStatus['claim']>;
export type Answer = Required<Pick<RequestStatus, 'result' | 'message'>> & Pick<RequestStatus, 'rolloutId'>;

export function refused(message: string): Answer {
  return { result: 'Refused', message };
}

/** A request that has no answer yet. Each write fails with 409 if another replica has written since it was read. */
export class PendingRequest {
  constructor(
    private readonly kube: KubeClient,
    private resource: RequestResource,
  ) {}

  get spec(): RequestSpec {
    return this.resource.spec;
  }

  get metadata(): RequestResource['metadata'] {
    return this.resource.metadata;
  }

  get claim(): Claim | undefined {
    return this.resource.status?.claim;
  }

  /** Records how it is delivered. Every later attempt goes the same way, so that it is not carried out twice. */
  async claimFor(via: Claim['via'], position: string | undefined): Promise<Claim> {
    const claim = { via, position, at: timestamp(Date.now()) };
    await this.write({ claim });
    return claim;
  }

  answer({ message, ...rest }: Answer): Promise<void> {
    return this.write({ ...rest, message: clip(message, MAX_MESSAGE_LENGTH), answeredAt: timestamp(Date.now()) });
  }

  /** By a live read, for actions that nothing else keeps from being repeated. */
  async isStillPending(): Promise<boolean> {
    const live = await this.kube.find<RequestResource>(paths.requests(this.metadata.name));
    return live?.metadata.uid === this.metadata.uid && !live.status?.result;
  }

  forwarded({ at }: Claim, poolDigest?: string): ForwardedRequest {
    const { metadata, spec, status } = this.resource;
    const { uid, name } = metadata;
    return { uid, name, spec, verified: status?.verified ?? false, claimedAt: at, poolDigest };
  }

  private async write(change: RequestStatus): Promise<void> {
    const { name, resourceVersion } = this.metadata;
    const verified = this.resource.status?.verified ?? (await wasVerified(this.kube, this.resource));
    const body = { metadata: { resourceVersion }, status: { ...change, verified } };
    this.resource = await this.kube.patch(`${paths.requests(name)}/status`, body);
  }
}
