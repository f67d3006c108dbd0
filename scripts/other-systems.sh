#!/usr/bin/env bash
# Usage: other-systems.sh [TARGET...]
# Runs `cargo check` on the command for Arm's macOS and Linux, or for the given targets. Nothing is
# linked or run. The standard library is checked from its source, so no target need be installed.
source "$(dirname "$0")/common.sh"

cd "$scripts/.."
folder=$PWD/target/other-systems
mkdir -p "$folder"

# Some dependencies compile C in their build scripts, which needs the other system's headers. A check
# never reads those objects, so an empty source takes the place of each.
cat >"$folder/empty-cc" <<'END'
#!/bin/sh
for word; do
    shift
    case $word in
    *detect_compiler_family.c) ;;
    *.c | *.S) word=${0%/*}/empty.c ;;
    esac
    set -- "$@" "$word"
done
exec "$CLANG" "$@"
END
chmod +x "$folder/empty-cc"
: >"$folder/empty.c"
CLANG=$("$scripts/llvm.sh" find clang)
export CLANG

for target in ${*:-aarch64-apple-darwin aarch64-unknown-linux-gnu}; do
    TARGET_CC=$folder/empty-cc TARGET_AR=ar RUSTC_BOOTSTRAP=1 CARGO_PROFILE_DEV_DEBUG=false \
        cargo check -Zbuild-std --locked --keep-going --target "$target" --target-dir "$folder" -p rmpi-cli
done
