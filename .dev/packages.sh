#!/bin/sh
# Installs the missing Debian packages for `run`, `test` or `corpus`, or prints the one command that does.
# Each of the three needs all that the one before it does.
missing=
need() { # the package, then a command that fails without it
    package=$1
    shift
    "$@" >/dev/null 2>&1 || missing="$missing $package"
}
header() { echo "#include <$1>" | "${2:-cc}" ${3:-} -E -x c -; }
clang_links() { echo 'int main(void) { return 0; }' | clang -fsanitize=address -x c - -o /dev/null; }

need gcc command -v gcov
need libc6-dev header stdio.h
need valgrind command -v valgrind
need python3-venv "${PYTHON:-python3}" -c 'import ensurepip'
if [ "$1" != run ]; then
    for tool in g++ clang cmake meson autoconf automake chromium git patch; do need $tool command -v $tool; done
    need dpkg-dev command -v dpkg-source
    need libtool command -v libtoolize
    need ninja-build command -v ninja
    need llvm command -v llvm-cov
    need libclang-rt-dev clang_links
    need libomp-dev header omp.h clang -fopenmp
    need libstb-dev header stb/stb_perlin.h
    need libpng-dev header png.h
    need fonts-dejavu-core test -f /usr/share/fonts/truetype/dejavu/DejaVuSans.ttf
    need fonts-liberation test -d /usr/share/fonts/truetype/liberation
fi
if [ "$1" = corpus ]; then
    for tool in flac mpg123; do need $tool command -v $tool; done
    need webp command -v dwebp
    need drascula-music test -d /usr/share/scummvm/drascula/audio
    need mate-backgrounds test -d /usr/share/backgrounds/mate/nature
    need opencv-doc test -d /usr/share/doc/opencv-doc/examples/data
fi
[ -z "$missing" ] && exit 0

install="apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends$missing"
if ! command -v apt-get >/dev/null; then
    echo "Install these packages, as Debian names them, and try again:$missing" >&2
elif [ "$(id -u)" = 0 ]; then
    exec sh -c "$install"
elif sudo -n true 2>/dev/null; then
    exec sudo sh -c "$install"
else
    printf 'System packages are missing. Install them with this command, and try again:\n' >&2
    printf "    sudo sh -c '%s'\n" "$install" >&2
fi
exit 4
