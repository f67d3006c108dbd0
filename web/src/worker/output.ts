// Carries the ranks' lines to the page, one batch at a time, so that a flood cannot swamp it.

import { Lines, type NoticeFacts, noticeText } from "#engine";

import type { Piece } from "../protocol.js";
import type { Notice, Stream } from "../types.js";

/** Ranks that print wait while this many bytes are queued. */
const BACKLOG = 64 << 10;
/**
 * What a piece adds to the backlog besides its text, so that a batch of short lines is bounded too.
 */
const PIECE_BYTES = 128;
/** The page gets a pause as long as it took over the last batch, up to this. */
const LONGEST_REST_MS = 50;
/** How often lines that are not ended yet are shown. */
const PREVIEW_MS = 100;

export class Output {
  readonly #lines = Lines.empty();
  readonly #send: (pieces: Piece[]) => void;
  readonly #noticed = new Set<string>();
  /** The streams written to since unfinished lines were last shown, if the page wants those. */
  readonly #written: Map<string, [number, Stream]> | undefined;
  #queue: Piece[] = [];
  #queuedBytes = 0;
  #blockedRanks: (() => void)[] = [];
  /** When the batch that the page is busy with was sent. */
  #sentAt: number | undefined;
  #isStopped = false;

  constructor(send: (pieces: Piece[]) => void, wantsUnfinishedLines = false) {
    this.#send = send;
    if (!wantsUnfinishedLines) return;
    this.#written = new Map();
    setInterval(this.#preview.bind(this), PREVIEW_MS);
  }

  /** Takes the bytes at once, and resolves when the rank may write more. */
  async write(rank: number, stream: Stream, bytes: Uint8Array): Promise<void> {
    this.#pushText(rank, stream, this.#lines.write(rank, stream === "stderr", bytes));
    this.#written?.set([rank, stream].join(), [rank, stream]);
    if (this.#queuedBytes >= BACKLOG) await new Promise<void>((go) => this.#blockedRanks.push(go));
  }

  /** Passes on the lines that `rank` has begun, because it is prompting or has ended. */
  showUnfinished(rank: number): void {
    this.#pushText(rank, "stdout", this.#lines.takeUnfinished(rank, false));
    this.#pushText(rank, "stderr", this.#lines.takeUnfinished(rank, true));
  }

  /** Passes on a notice, unless the page is far behind: the engine cannot wait for room. */
  notice(facts: NoticeFacts): void {
    if (this.#queuedBytes > 64 * BACKLOG) return;
    const text = noticeText(facts);
    this.#push({ notice: { ...facts, text } as Notice }, text.length);
  }

  /** Passes on a notice if it is the job's first of its kind. */
  noticeOnce(facts: NoticeFacts): void {
    if (!this.#noticed.has(facts.kind)) this.notice(facts);
    this.#noticed.add(facts.kind);
  }

  /** The page has taken the last batch. */
  delivered(): void {
    const took = performance.now() - (this.#sentAt ?? 0);
    setTimeout(this.#sendBatch.bind(this), Math.min(took, LONGEST_REST_MS));
  }

  /** Sends no more batches, so a rank that is held back stays so. */
  stop(): void {
    this.#isStopped = true;
  }

  /** Returns what has not been sent, and sends no more. */
  close(): Piece[] {
    this.stop();
    return this.#queue;
  }

  #preview(): void {
    if (!this.#written || this.#queuedBytes >= BACKLOG) return;
    for (const [rank, stream] of this.#written.values()) {
      const text = this.#lines.unfinished(rank, stream === "stderr");
      if (text) this.#push({ unfinished: { rank, stream, text } }, text.length);
    }
    this.#written.clear();
  }

  #pushText(rank: number, stream: Stream, text: Uint8Array | undefined): void {
    if (text) this.#push({ rank, stream, bytes: text as Uint8Array<ArrayBuffer> }, text.length);
  }

  #push(piece: Piece, bytes: number): void {
    this.#queue.push(piece);
    this.#queuedBytes += PIECE_BYTES + bytes;
    if (this.#sentAt === undefined) this.#sendBatch();
  }

  #sendBatch(): void {
    this.#sentAt = undefined;
    if (this.#queue.length === 0 || this.#isStopped) return;
    this.#sentAt = performance.now();
    this.#send(this.#queue);
    [this.#queue, this.#queuedBytes] = [[], 0];
    for (const go of this.#blockedRanks.splice(0)) go();
  }
}
