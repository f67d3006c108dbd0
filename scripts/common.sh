# Shared by the set-up scripts, which source it.
set -euo pipefail

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

say() { echo "setup: $*" >&2; }

give_up() {
    say "$*"
    exit 1
}

has() { command -v "$1" >/dev/null; }

# Makes $work, a folder that goes away when the script ends.
make_work_folder() {
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
}

# Installs Debian packages, or fails if this user on this system cannot.
apt_install() {
    has apt-get && [ "$(id -u)" = 0 ] || return 1
    say "installing with apt-get: $*"
    apt-get update -qq >&2 &&
        DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

# Usage: check_sha256 FILE SUM NAME
check_sha256() {
    local found
    found=$(if has sha256sum; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1)
    [ "$found" = "$2" ] || give_up "$3 has the SHA-256 $found, not $2"
}

# Third-party parts are kept here once they are fetched or built, for every checkout of this user.
cache=${RMPI_WASM_BUILD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/rmpi-wasm-build}

# Usage: cached KEY COMMAND...
# Makes $part, the folder of the part that KEY names. KEY holds all that is pinned about the part.
# If the folder is not there yet, COMMAND fills it. Parts hold their own paths, so none is moved.
cached() {
    part=$cache/$1
    mkdir -p "$cache"
    (
        if has flock; then flock 9; fi
        [ -e "$part/complete" ] && exit
        rm -rf "$part"
        "${@:2}"
        touch "$part/complete"
    ) 9>"$part.lock"
}

debian=${DEBIAN_MIRROR:-http://deb.debian.org/debian}/pool/main
pypi=${PYPI_FILES:-https://files.pythonhosted.org}/packages

# Usage: download URL SHA256
# Makes $work/archive.
download() {
    say "fetching ${1##*/} into $part"
    has curl || apt_install curl ca-certificates || give_up "curl is missing: install the package curl"
    curl --silent --show-error --fail --location --retry 3 --output "$work/archive" "$1"
    check_sha256 "$work/archive" "$2" "${1##*/}"
}

# Usage: unpack URL SHA256 [TAR_OPTION...]
# Fills $part with the contents of an archive's one folder.
unpack() {
    make_work_folder
    has xz || apt_install xz-utils || give_up "xz is missing: install the package xz-utils"
    download "$1" "$2"
    mkdir "$part"
    tar -xf "$work/archive" -C "$part" --strip-components 1 --no-same-owner "${@:3}"
}

# Makes $part, the parts of LLVM's source that guests' libraries are built from.
fetch_llvm() {
    local top=llvm-toolchain-22_22.1.8
    cached "$top-libraries" unpack "$debian/l/llvm-toolchain-22/$top.orig.tar.xz" \
        b49b9277aef97616320b2da259e1f8174c65b0ce2fbe2e8629644a97693402fe \
        $top/{libcxx/{LICENSE.TXT,include,src,vendor},libcxxabi/{include,src},libunwind/{include,src}} \
        $top/{libc/{shared,hdr,include,src/__support},compiler-rt/{lib/{builtins,profile},include/profile}} \
        $top/{openmp/{module,runtime/{src,tools}},flang-rt/{include,lib},flang/{include/flang/{Common,Decimal,Runtime,ISO_Fortran_binding.h},lib/Decimal,module}}
}

# A short sum of the files in these places, and of the compiler that builds them.
sum_of() {
    { "$("$scripts/llvm.sh" find clang)" --version | head -n 1 && find "$@" -type f | LC_ALL=C sort | tr '\n' '\0' | xargs -0 cat; } |
        cksum | cut -d ' ' -f 1
}

# Usage: conda_install PACKAGE=VERSION...
# Fills $part from conda-forge.
conda_install() {
    say "installing conda-forge's $* in $part"
    micromamba create -q -y -p "$part" -c conda-forge "$@" >&2
}

# Prints the folder with the source of Rust's standard library, which it may first install in $work.
rust_source() {
    local library=lib/rustlib/src/rust/library prefix version
    prefix=$(rustc --print sysroot)
    if [ ! -d "$prefix/$library" ] && ! with_time_limit rustup component add rust-src >&2; then
        has micromamba || give_up "Rust's source is missing: run 'rustup component add rust-src', or install your system's package of it"
        prefix=$work/src version=$(rustc -vV | sed -n 's/^release: //p')
        [ -d "$prefix" ] || micromamba create -q -y -p "$prefix" -c conda-forge "rust-src=$version" >&2
    fi
    echo "$prefix/$library"
}

# rustup may hang where it cannot reach its server.
with_time_limit() { if has timeout; then timeout 180 "$@"; else "$@"; fi; }

# Usage: build_rust_library SOURCE CRATE TARGET FEATURES [RUSTC_FLAG]
# Builds a crate of Rust's standard library into $work/build.
build_rust_library() {
    local toolchain
    toolchain=$(rustc --print sysroot)
    # Build from a neutral folder, so that no project's cargo settings apply.
    # Bitcode is kept because programs built with LTO need it.
    (
        cd "$work"
        unset CARGO_ENCODED_RUSTFLAGS
        RUSTC="$toolchain/bin/rustc" RUSTC_BOOTSTRAP=1 __CARGO_DEFAULT_LIB_METADATA=sysroot \
            RUSTFLAGS="-Zforce-unstable-if-unmarked -Cembed-bitcode=yes -Awarnings --remap-path-prefix=$1=library ${5:-}" \
            "$toolchain/bin/cargo" build --quiet --locked --release --target "$3" \
            --manifest-path "$1/$2/Cargo.toml" --target-dir "$work/build" --features "$4"
    )
}
