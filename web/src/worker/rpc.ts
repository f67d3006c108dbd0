// A rank's blocking calls to the coordinator. The request is a message, but the answer comes
// through shared words, since a guest cannot return to its worker's event loop to get one.

const [STATE, ANSWER] = [0, 1];
const [IDLE, CALLING, CLOSED] = [0, 1, 2];

export class RpcSlot {
  readonly words: Int32Array<SharedArrayBuffer>;
  /** For the rank: the milliseconds for which it has been blocked here. */
  blocked = 0;
  /** For a thread: told when it blocks here, and when it goes on. */
  onBlock: ((isBlocked: boolean) => void) | undefined;

  constructor(words = new Int32Array(new SharedArrayBuffer(8))) {
    this.words = words;
  }

  /** For the rank: sends a request, and blocks until it is answered. */
  call(send: () => void): number {
    if (Atomics.compareExchange(this.words, STATE, IDLE, CALLING) === IDLE) send();
    this.#block(() => {
      while (Atomics.wait(this.words, STATE, CALLING) !== "not-equal");
    });
    return Atomics.load(this.words, ANSWER);
  }

  /** For the rank: blocks for about this long, or less. */
  sleep(milliseconds: number): void {
    this.#block(() => Atomics.wait(this.words, STATE, IDLE, milliseconds));
  }

  answer(value: number): void {
    Atomics.store(this.words, ANSWER, value);
    Atomics.compareExchange(this.words, STATE, CALLING, IDLE);
    Atomics.notify(this.words, STATE);
  }

  /** Unwinds the rank, now or when it next calls or sleeps. */
  close(): void {
    Atomics.store(this.words, STATE, CLOSED);
    Atomics.notify(this.words, STATE);
  }

  #block(wait: () => unknown): void {
    const began = performance.now();
    this.onBlock?.(true);
    wait();
    this.onBlock?.(false);
    this.blocked += performance.now() - began;
    if (Atomics.load(this.words, STATE) === CLOSED) throw new Error("the job has ended");
  }
}
