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
