// A program as files: those that are opened or dropped, and a zip that goes in or out.

import { unzipSync, zipSync } from "fflate";

import { showBytes } from "./format.js";
import {
  type Bytes,
  cleanText,
  isPython,
  MAX_SOURCES,
  type Program,
  PROJECT_FILE_NAME,
  projectFileName,
  SOURCE_NAME,
  textsOf,
} from "./program.js";

type Files = Program["files"];

const MAX_FILE_SIZE = 256e6;
const FORTRAN_NAME = /\.(f|for|f77|f90|f95|f03|f08)$/i;
const DEFINES_MAIN = /^[^/\n]*\bmain\s*\(|\b__main__\b/m;

function checkSize(name: string, size: number): void {
  if (size <= MAX_FILE_SIZE) return;
  throw new Error(`${name} is larger than the ${showBytes(MAX_FILE_SIZE)} that a file may be.`);
}

export function readFiles(files: File[]): Promise<Files> {
  return Promise.all(
    files.map(async (file) => {
      checkSize(file.name, file.size);
      return { name: file.name, bytes: new Uint8Array(await file.arrayBuffer()) };
    }),
  );
}

/** Without hidden files, and without the folder that all others are in. */
function unzip({ name, bytes }: Files[number]): Files {
  let total = 0;
  let entries: [string, Uint8Array][];
  try {
    entries = Object.entries(
      unzipSync(bytes, {
        filter: (entry) =>
          (total += entry.originalSize) <= MAX_FILE_SIZE &&
          !/(^|\/)(\.|__MACOSX\/|$)/.test(entry.name),
      }),
    );
  } catch (cause) {
    throw new Error(`${name} is not a zip file, or is damaged.`, { cause });
  }
  checkSize(`What ${name} holds`, total);
  const top = /^[^/]*\//.exec(entries[0]?.[0] ?? "")?.[0] ?? "";
  const skipped = entries.every(([path]) => path.startsWith(top)) ? top.length : 0;
  return entries.map(([path, it]) => ({ name: path.slice(skipped), bytes: it as Bytes }));
}

function textOf({ name, bytes }: Files[number]): string {
  try {
    return cleanText(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  } catch (cause) {
    throw new Error(`${name} is not UTF-8 text. Save it as UTF-8, and open it again.`, { cause });
  }
}

/** How `rmpi-wasm cc` starts a program whose name does not end in .wasm, as in loader/src/executable.rs. */
const SIGNATURE = "#!/bin/sh\n# An MPI program for rmpi-wasm.";

function isExecutable(bytes: Bytes): boolean {
  return new TextDecoder().decode(bytes.subarray(0, SIGNATURE.length)) === SIGNATURE;
}

/** The page offers the module for download, so it keeps no script. A module's first byte is zero. */
function moduleIn(bytes: Bytes): Bytes {
  return isExecutable(bytes) ? bytes.slice(Math.max(bytes.indexOf(0), 0)) : bytes;
}

export interface Opened {
  /** Sources and headers, by their names without folders. One that has `main` comes first. */
  texts: Map<string, string>;
  module: Files[number] | undefined;
  /** Whether those make a program of their own. Headers alone belong to the open one. */
  isProgram: boolean;
  input: Files;
}

export async function openFiles(given: File[]): Promise<Opened> {
  const all = (await readFiles(given)).flatMap((it) => (/\.zip$/i.test(it.name) ? unzip(it) : it));
  const file = all.find(({ name, bytes }) => /\.wasm$/i.test(name) || isExecutable(bytes));
  const module = file && { name: file.name, bytes: moduleIn(file.bytes) };
  const sources = module ? [] : all.filter(({ name }) => PROJECT_FILE_NAME.test(name));
  const isProgram = module !== undefined || sources.some(({ name }) => SOURCE_NAME.test(name));
  const fortran = all.find(({ name }) => FORTRAN_NAME.test(name));
  if (fortran && !isProgram) {
    const command = `rmpi-wasm fortran -o app.wasm ${fortran.name}`;
    throw new Error(
      `This page runs Fortran but cannot compile it. On your computer, run “${command}”, and drop app.wasm here.`,
    );
  }
  if (sources.length > MAX_SOURCES) throw new Error(`A project may have ${MAX_SOURCES} sources.`);

  const named = sources.map(
    (it) => [projectFileName(it.name.replace(/.*\//, "")), textOf(it)] as const,
  );
  // A script that only helps a program in C comes after it.
  const rank = ([name, text]: (typeof named)[number]): number =>
    SOURCE_NAME.test(name) ? Number(!DEFINES_MAIN.test(text)) + 2 * Number(isPython(name)) : 4;
  const texts = new Map(named.sort((a, b) => rank(a) - rank(b)));
  if (texts.size < named.length) throw new Error("Two of the sources have the same name.");
  const input = all.filter((it) => it !== file && !sources.includes(it));
  return { texts, module, isProgram, input };
}

/** The name and the contents of what holds a program's sources: the one file, or a zip with the input too. */
export function sourceDownload(program: Program): [string, BlobPart] {
  if (program.sources.length === 0) return [program.name, program.source];
  const entries = [
    ...program.files.map(({ name, bytes }) => [name, bytes] as const),
    ...Array.from(textsOf(program), ([name, it]) => [name, new TextEncoder().encode(it)] as const),
  ];
  return [program.name.replace(/\.\w+$/, ".zip"), zipSync(Object.fromEntries(entries))];
}
