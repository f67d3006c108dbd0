#!/usr/bin/env bash
# Usage: web.sh tools FOLDER   makes sure that wasm-pack and wasm-bindgen are on PATH or in FOLDER/bin
#        web.sh browsers       makes sure that Chromium and Firefox are on PATH
source "$(dirname "$0")/common.sh"

wasm_pack=0.14.0

install_tools() {
    mkdir -p "$1/bin"
    local folder version
    folder=$(cd "$1" && pwd)
    PATH=$folder/bin:$PATH

    if ! has wasm-pack; then
        say "installing wasm-pack $wasm_pack in $folder"
        if has micromamba; then
            micromamba create -q -y -p "$folder/conda" -c conda-forge wasm-pack=$wasm_pack >&2
            ln -sf ../conda/bin/wasm-pack "$folder/bin"
        else
            cargo install --quiet --locked --debug --root "$folder" wasm-pack@$wasm_pack
        fi
    fi

    # The tool reads only what the crate of its own version wrote.
    version=$(sed -n '/^name = "wasm-bindgen"$/{n;s/.*"\(.*\)"/\1/p;}' "$scripts/../Cargo.lock")
    if [ "$(wasm-bindgen --version 2>/dev/null)" != "wasm-bindgen $version" ]; then
        say "building wasm-bindgen $version into $folder, which takes a few minutes"
        cargo install --quiet --locked --debug --force --no-default-features --bin wasm-bindgen \
            --root "$folder" "wasm-bindgen-cli@$version"
    fi
}

case $1 in
tools) install_tools "$2" ;;
browsers)
    has chromium || apt_install chromium || give_up "the tests need Chromium on PATH as 'chromium'"
    has firefox-esr || has firefox || apt_install firefox-esr || give_up "the tests need Firefox on PATH"
    ;;
esac
