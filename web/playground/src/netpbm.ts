// PBM, PGM and PPM, the pictures that a C program writes with printf. Browsers do not read them.

const MAX_PIXELS = 4096 * 4096;
const HASH = 35;
const ZERO = 48;

class Reader {
  at = 2;
  readonly bytes: Uint8Array;

  constructor(bytes: Uint8Array) {
    this.bytes = bytes;
  }

  /** The next decimal number, after any spaces and comments; or NaN. */
  number(mostDigits = 9): number {
    for (let isComment = false; this.at < this.bytes.length; this.at++) {
      const byte = this.bytes[this.at] ?? 0;
      isComment = byte === HASH || (isComment && byte !== 10);
      if (!isComment && byte > 32) break;
    }
    let value = NaN;
    for (let digits = 0; digits < mostDigits; digits++, this.at++) {
      const digit = (this.bytes[this.at] ?? 0) - ZERO;
      if (digit < 0 || digit > 9) break;
      value = (value || 0) * 10 + digit;
    }
    return value;
  }

  byte(): number {
    return this.bytes[this.at++] ?? NaN;
  }
}

/** Returns `undefined` for any other format, and for a truncated file. */
export function decodeNetpbm(bytes: Uint8Array): ImageData | undefined {
  const kind = Number(/^P([1-6])/.exec(String.fromCharCode(...bytes.subarray(0, 2)))?.[1]);
  if (!kind) return undefined;
  const reader = new Reader(bytes);
  const [width, height] = [reader.number(), reader.number()];
  const [isBitmap, isColour] = [kind % 3 === 1, kind % 3 === 0];
  const white = isBitmap ? 1 : reader.number();
  const pixels = width * height;
  if (!(pixels > 0 && pixels <= Math.min(MAX_PIXELS, 8 * bytes.length) && white > 0))
    return undefined;
  reader.at++;

  let bits = 0;
  const sample = (x: number): number => {
    if (kind === 1) return 1 - reader.number(1);
    if (kind < 4) return reader.number();
    if (kind > 4) return white > 255 ? reader.byte() * 256 + reader.byte() : reader.byte();
    if (x % 8 === 0) bits = reader.byte();
    return Number.isNaN(bits) ? NaN : 1 - ((bits >> (7 - (x % 8))) & 1);
  };
  const picture = new ImageData(width, height);
  picture.data.fill(255);
  for (let pixel = 0, value = 0; pixel < pixels; pixel++) {
    for (let channel = 0; channel < 3; channel++) {
      if (isColour || channel === 0) value = sample(pixel % width);
      if (Number.isNaN(value)) return undefined;
      picture.data[4 * pixel + channel] = (255 * value) / white;
    }
  }
  return picture;
}
