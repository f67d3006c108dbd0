// Share links: `#v1=`, then JSON, deflated, in base64url. Later releases must go on opening these.

import * as v from "valibot";

import { showBytes } from "./format.js";
import { type Bytes, FIELDS, whole, type Program } from "./program.js";

/** Firefox opens no longer URL. */
const MAX_LINK_SIZE = 1_000_000;
const MAX_CONTENTS_SIZE = 16_000_000;

const Binary = v.pipe(v.string(), v.transform(fromBase64));
const Join = v.object({
  relay: v.string(),
  job: v.optional(v.string(), ""),
  nodes: v.optional(whole(1, 4096), 1),
  ranks: v.optional(whole(1, 4096 * 120)),
  token: v.optional(v.string(), ""),
});
const Version1 = v.object({
  ...FIELDS,
  files: v.optional(v.array(v.object({ name: v.string(), bytes: Binary })), []),
  module: v.optional(v.nullable(Binary), null),
  join: v.optional(Join),
});

export type Join = v.InferOutput<typeof Join>;

function toBase64(bytes: Bytes): string {
  const text = Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");
  return btoa(text).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

function fromBase64(text: string): Bytes {
  const plain = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  return Uint8Array.from(plain, (character) => character.charCodeAt(0));
}

export async function makeLink(program: Program, join?: Join): Promise<string> {
  const tooLarge = new Error(
    `This program and its input do not fit the ${showBytes(MAX_LINK_SIZE)} of a link. Remove input files, or send the files themselves.`,
  );
  const json = new Blob([
    JSON.stringify({ ...program, join }, (_, value: unknown) => {
      if (!(value instanceof Uint8Array)) return value;
      if (value.length > MAX_CONTENTS_SIZE) throw tooLarge;
      return toBase64(value as Bytes);
    }),
  ]);
  if (json.size > MAX_CONTENTS_SIZE) throw tooLarge;
  const packed = new Response(json.stream().pipeThrough(new CompressionStream("deflate")));
  const payload = toBase64(new Uint8Array(await packed.arrayBuffer()));
  const link = `${location.origin}${location.pathname}#v1=${payload}`;
  if (link.length > MAX_LINK_SIZE) throw tooLarge;
  return link;
}

async function inflate(packed: Bytes): Promise<string> {
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const reader = stream.getReader();
  const chunks: Bytes[] = [];
  for (let size = 0; size <= MAX_CONTENTS_SIZE;) {
    const { value } = await reader.read();
    if (!value) return new Blob(chunks).text();
    chunks.push(value);
    size += value.length;
  }
  await reader.cancel();
  throw new RangeError(`it holds more than ${showBytes(MAX_CONTENTS_SIZE)}`);
}

/** Resolves to `undefined` for a fragment that is not a share link. */
export async function readLink(
  fragment: string,
): Promise<{ program: Program; join?: Join } | undefined> {
  const [, version, payload = ""] = /^#v(\d+)=(.*)$/.exec(fragment) ?? [];
  if (version === undefined) return undefined;
  if (version !== "1") {
    throw new Error(`This link has format ${version}, which needs a newer playground.`);
  }
  try {
    const { join, ...program } = v.parse(Version1, JSON.parse(await inflate(fromBase64(payload))));
    return { program, join };
  } catch (cause) {
    let why = "it is damaged, or was cut short when it was copied";
    if (cause instanceof RangeError) why = cause.message;
    if (v.isValiError(cause)) why = `its ${v.getDotPath(cause.issues[0]) ?? "content"} is invalid`;
    throw new Error(`This link cannot be opened: ${why}.`, { cause });
  }
}
