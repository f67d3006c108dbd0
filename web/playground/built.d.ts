// What `build.js` defines.

/** The programs of `examples/c`, by file name. */
declare const EXAMPLES: Record<string, string>;
/** The text of `mpi.h`, without the `PMPI_` prototypes. */
declare const MPI_HEADER: string;
/** The paths of our headers and libraries, below `sdk/` beside the scripts. */
declare const SDK_FILES: string[];
/** The site's folder for the compiler, and the bytes in it. */
declare const CLANG_FOLDER: string, CLANG_BYTES: number;
/** The site's folder for the Python interpreters. It is empty if they have not been built. */
declare const PYTHON_FOLDER: string;
/** The names in `mpi4py.MPI` and in its classes, each with its parameters if it is a function. */
declare const MPI4PY_NAMES: Record<"module" | "members", Record<string, string>>;
/** For the service worker: the files that the page needs before it compiles anything. */
declare const APP_FILES: string[];

declare module "*.c" {
  const text: string;
  export default text;
}
