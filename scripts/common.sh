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

# Usage: conda_install PACKAGE=VERSION
# Fills $part from conda-forge.
conda_install() {
    say "installing conda-forge's $1 in $part"
    micromamba create -q -y -p "$part" -c conda-forge "$1" >&2
}
