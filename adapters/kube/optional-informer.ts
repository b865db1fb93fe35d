import type { KubeObject } from '../../model/kube/objects.js';
import type { KubeClient } from './client.js';
import { KubeError } from './errors.js';
import { Informer, type InformerOptions } from './informer.js';

const PRESENCE_TRUST_MS = 5_000;

/** A copy of a collection that a cluster need not have. While it has none, nothing is listed or watched. */
export class OptionalInformer<Raw extends KubeObject, Kept> {
  /** Set if the collection exists and may not be read. That holds up grants, but never an undo. */
  refusal?: string;
  private informer?: Informer<Raw, Kept>;
  private presence?: { atMs: number; exists: Promise<boolean> };

  constructor(
    private readonly kube: KubeClient,
    private readonly options: InformerOptions<Raw, Kept> & { exists: (didExist: boolean) => Promise<boolean> },
  ) {}

  get(key: string): Kept | undefined {
    return this.informer?.get(key);
  }

  values(): Kept[] {
    return this.informer?.values() ?? [];
  }

  /** Starts or stops the copy to match. */
  async exists(): Promise<boolean> {
    if (!this.presence || this.presence.atMs + PRESENCE_TRUST_MS < Date.now())
      this.presence = { atMs: Date.now(), exists: this.options.exists(this.informer !== undefined) };
    const exists = await this.presence.exists.catch((error: unknown) => {
      delete this.presence;
      throw error;
    });
    if (exists) this.informer ??= new Informer(this.kube, this.options);
    else this.stop();
    return exists;
  }

  async sync(): Promise<void> {
    try {
      if (await this.exists()) await this.informer?.sync();
      delete this.refusal;
    } catch (error) {
      if (!(error instanceof KubeError && error.isRefusal)) throw error;
      // RBAC answers before the server looks for the kind, so this may also mean that it has been removed.
      delete this.presence;
      this.refusal = (await this.exists()) ? error.message : undefined;
    }
  }

  stop(): void {
    this.informer?.stop();
    delete this.informer;
  }
}
