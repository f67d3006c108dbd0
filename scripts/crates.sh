#!/usr/bin/env bash
# Usage: crates.sh save GOAL    keeps the third-party crates that `make GOAL` has built
#        crates.sh restore      puts them in a target folder in which Cargo has built nothing yet
# A new checkout then builds only our own crates. Cargo still checks each that it finds.
source "$(dirname "$0")/common.sh"

cd "$scripts/.."
key=crates-$({ rustc -vV; cat Cargo.toml Cargo.lock; } | cksum | cut -d ' ' -f 1)

# Cargo tells whether our own crates have changed by their files' times, which say nothing across
# checkouts, so none of those is kept.
pack() {
    mkdir "$part"
    find target/release target/wasm*/release -mindepth 2 -maxdepth 2 \
        \( -path '*/.fingerprint/*' -o -path '*/build/*' -o -path '*/deps/lib*.*' -o -path '*/deps/*.d' \) \
        ! -name 'rmpi*' ! -name 'librmpi*' ! -name 'by[-_]url*' |
        tar -cf "$part/crates.tar" --format=pax -T -
}

case $1 in
save)
    # The tests' crates include the others.
    [ -e "$cache/$key-test/complete" ] && goal=test || goal=$2
    cached "$key-$goal" pack
    # They take 2 GB, so only the latest stay.
    find "$cache" -maxdepth 1 -name 'crates-*' ! -name "$key-$goal*" -exec rm -rf {} +
    ;;
restore)
    [ -d target/release ] && exit
    for part in "$cache/$key-test" "$cache/$key-all"; do
        if [ -e "$part/complete" ]; then
            say "taking the third-party crates from $part"
            exec tar -xf "$part/crates.tar" --no-same-owner
        fi
    done
    ;;
esac
