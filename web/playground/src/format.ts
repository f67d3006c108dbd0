// Formats sizes, times and counts.

const rounded = (value: number): string => String(Number(value.toPrecision(3)));

export function showBytes(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  if (bytes < 1e6) return `${rounded(bytes / 1e3)} kB`;
  return bytes < 1e9 ? `${rounded(bytes / 1e6)} MB` : `${rounded(bytes / 1e9)} GB`;
}

/** The unit that suits a time, and how many of it make a second. */
export function timeUnit(seconds: number): [string, number] {
  if (seconds < 1e-3) return ["µs", 1e6];
  return seconds < 1 ? ["ms", 1e3] : ["s", 1];
}

export function showSeconds(seconds: number): string {
  const [unit, scale] = timeUnit(seconds);
  return `${rounded(seconds * scale)} ${unit}`;
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}
