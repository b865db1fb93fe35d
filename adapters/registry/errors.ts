export class RegistryError extends Error {
  override readonly name = 'RegistryError';

  constructor(
    message: string,
    /** `unreachable` includes overloaded, and `invalid` is an answer that is not a usable image. */
    readonly kind: 'unreachable' | 'refused' | 'missing' | 'invalid',
    options?: ErrorOptions,
  ) {
    super(message, options);
  }

  /** Whether the same call may work later with nobody fixing anything. */
  get isTransient(): boolean {
    return this.kind === 'unreachable';
  }
}
