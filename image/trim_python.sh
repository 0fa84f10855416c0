#!/bin/bash
# Removes from an installed Python what only serves to build, test or draw, and compiles the rest,
# since the image's file system is read-only.
#
#   trim_python.sh FOLDER
set -euo pipefail
shopt -s extglob nullglob

cd "$1"
rm -rf !(bin|conda-meta|lib|ssl) bin/!(python|python3|python3.+([0-9]))
rm -rf lib/@(*tcl*|*tk*|tdbc*|thread*|sqlite*|pkgconfig|cmake|terminfo|libpython*|libgomp*|*.a)
rm -rf lib/python3.*/@(config-*|ensurepip|idlelib|test|tkinter|turtle*)
rm -f lib/python3.*/lib-dynload/@(_test*|xx*|_xx*|_ctypes_test|_tkinter).*
find bin lib -type f \( -path 'bin/*' -o -name '*.so' -o -name '*.so.*' \) -print0 |
  xargs -0 grep -lZ '^.ELF' | xargs -0 strip --strip-unneeded
bin/python3 -m compileall -q "$(bin/python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"
