export interface Weights {
  CPUWeight: number;
  IOWeight: number;
}

const DEFAULT_WEIGHTS: Weights = { CPUWeight: 100, IOWeight: 100 };

/** The weights of systemd's slices, as `systemctl set-property --runtime` sets them. */
export class Slices {
  private readonly weights = new Map<string, Weights>();

  set(slice: string, assignment: string): void {
    const [, key, value] = /^(CPUWeight|IOWeight)=([1-9]\d{0,3}|10000)$/.exec(assignment) ?? [];
    if (!key) throw new Error(`Unknown assignment: ${assignment}`);
    this.weights.set(slice, { ...DEFAULT_WEIGHTS, ...this.weights.get(slice), [key]: Number(value) });
  }

  /**
   * What a unit in this slice has against kubepods.slice. Weights count only among siblings, so that is the weight of
   * its slice at the top, and `a-b.slice` lies inside `a.slice`.
   */
  againstPods(slice: string): Weights {
    return this.weights.get(slice.replace(/-.*/, '.slice')) ?? DEFAULT_WEIGHTS;
  }

  reset(): void {
    this.weights.clear();
  }
}
