#!/usr/bin/env bash
# Usage: install.sh PREFIX
# Copies what `make` has built. Nothing in the copy names its place, so it can be moved.
set -euo pipefail

# `make` leaves a tilde in a variable as it is.
prefix=${1/#\~/$HOME}
share=$prefix/share/rmpi-wasm

mkdir -p "$prefix/bin" "$prefix/share"
install -m 755 target/release/rmpi-wasm "$prefix/bin/rmpi-wasm"
rm -rf "$share"
cp -R target/share/rmpi-wasm "$share"
for wrapper in "$share"/bin/*; do ln -sf ../../../bin/rmpi-wasm "$wrapper"; done

mkdir -p "$share/examples/rust"
cp -R examples/c examples/fortran "$share/examples"
cp examples/rust/*.rs "$share/examples/rust"
cp -R README.md CHANGELOG.md CONTRIBUTING.md deploy docs exercises LICENSE-APACHE LICENSE-MIT "$share"
# The source is not installed, so links to it become plain paths.
for page in docs/*.md; do
    sed -E 's#\[([^]]*)\]\(\.\./(bench|cli|engine|guest-sdk|host|loader|scripts|tests|toolchain|web)/[^)]*\)#\1#g' "$page" >"$share/$page"
done

for completion in bash:bash-completion/completions/rmpi-wasm zsh:zsh/site-functions/_rmpi-wasm \
    fish:fish/vendor_completions.d/rmpi-wasm.fish; do
    file=$prefix/share/${completion#*:}
    mkdir -p "$(dirname "$file")"
    "$prefix/bin/rmpi-wasm" completions "${completion%%:*}" >"$file"
done
