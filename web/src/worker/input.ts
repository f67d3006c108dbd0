// A rank's standard input. The page is asked for more only when the rank wants it.

export class Input {
  readonly #ask: () => void;
  #bytes: Uint8Array = new Uint8Array();
  #ended = false;
  #asked = false;
  #wake: (() => void) | undefined;

  constructor(ask: () => void) {
    this.#ask = ask;
  }

  static empty(): Input {
    const input = new Input(() => undefined);
    input.supply(undefined);
    return input;
  }

  /** Whether `take` would give bytes or the end. */
  get isReady(): boolean {
    return this.#ended || this.#bytes.length > 0;
  }

  /** The page's answer: some bytes, or none at the end. */
  supply(bytes: Uint8Array | undefined): void {
    if (bytes) this.#bytes = bytes;
    else this.#ended = true;
    this.#asked = !this.isReady;
    if (this.#asked) this.#ask();
    else this.#wake?.();
  }

  /** Waits until it is ready, or for this long. */
  async wait(milliseconds: number): Promise<void> {
    if (this.isReady) return;
    if (!this.#asked) this.#ask();
    this.#asked = true;
    let timer: number | undefined;
    await new Promise<void>((wake) => {
      this.#wake = wake;
      if (milliseconds < Infinity) timer = setTimeout(wake, milliseconds);
    });
    clearTimeout(timer);
  }

  take(most: number): Uint8Array {
    const taken = this.#bytes.subarray(0, most);
    this.#bytes = this.#bytes.subarray(taken.length);
    return taken;
  }
}
