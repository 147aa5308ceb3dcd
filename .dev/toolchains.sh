#!/bin/sh
# toolchains.sh FOLDER COMMAND...: installs newer compilers and Valgrind from conda-forge in FOLDER, unless they are
# there, and runs the command with them first on PATH.
set -eu
folder=$1
shift
packages="gcc=15 gxx=15 clang=20 clangxx=20 llvm-tools=20 compiler-rt=20 llvm-openmp=20 valgrind"

if [ "$(cat "$folder/.installed" 2>/dev/null)" != "$packages" ]; then
    if ! command -v micromamba >/dev/null; then
        echo "micromamba is missing. It installs gcc 15, clang 20 and Valgrind; put it on PATH, and try again." >&2
        exit 4
    fi
    if [ -d "$folder/conda-meta" ]; then verb=install; else verb=create; fi
    micromamba $verb --quiet --yes --prefix "$folder" --override-channels --channel conda-forge $packages
    echo "$packages" >"$folder/.installed"
fi

export PATH="$folder/bin:$PATH"
for tool in cc clang valgrind; do "$folder/bin/$tool" --version | head -n 1; done
exec "$@"
