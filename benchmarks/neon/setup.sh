#!/usr/bin/env bash
# Prepares compare.py, on x86-64 Debian 12, whose qemu 7.2 takes plugins. Run it again after changing pyacl.
#
#   setup.sh CACHE     builds pyacl into build/aarch64, and all the rest into CACHE
set -euo pipefail
here=$(dirname "$(realpath "$0")")
checkout=$(realpath "$here/../..")
mkdir -p "${1:?a folder for the cache}/records"
store=$(realpath "$1")
export XDG_CACHE_HOME=$store
. "$checkout/.ci/common.sh" # for `need`, `environment` and `retry`

need gcc llvm-19 qemu-user g++-aarch64-linux-gnu mmdebstrap debian-archive-keyring
[[ -e $store/host/complete ]] || { environment "$store/host" numpy && touch "$store/host/complete"; }
gcc -O2 -Wall -shared -fPIC "$here/blocks.c" -o "$store/blocks.so"

"$checkout/.ci/aarch64" --build
ln -sfn "$(dirname "$(ls -t "$cache"/arm64-*/complete | head -1)")" "$store/sysroot"

if ! cmp -s "$here/requirements.txt" "$store/peers/requirements.txt"; then
  rm -rf "$store/peers" "$store"/records/*
  retry python3 -m pip install -q --target "$store/peers" --only-binary=:all: --no-deps --no-compile \
    --python-version "$(readlink "$store/sysroot/usr/bin/python3" | tr -dc 0-9.)" \
    --platform=manylinux{2014,_2_{17,24,26,27,28,31,34,35}}_aarch64 -r "$here/requirements.txt"
  cp "$here/requirements.txt" "$store/peers"
fi

# The Arm Compute Library is 24.11 in Debian 13, against 20.08 in 12. libyuv is newer there too.
acl=$store/acl-sysroot
if [[ ! -e $acl/complete || ! -e $acl/usr/lib/aarch64-linux-gnu/libyuv.so.0 ]]; then
  rm -rf "$acl"
  mmdebstrap --quiet --variant=extract --architectures=arm64 --include=libarm-compute-dev,libyuv0 trixie "$acl"
  [[ -e $acl/lib ]] || ln -s usr/lib "$acl/lib"
  mkdir "$acl/headers"
  ln -s "$acl"/usr/include/aarch64-linux-gnu/{arm_compute,support,half} "$acl/headers"
  touch "$acl/complete"
fi
mkdir -p "$store/yuv" && cp -L "$acl"/usr/lib/aarch64-linux-gnu/lib{yuv.so.0,jpeg.so.62} "$store/yuv"
[[ $store/acl -nt $here/acl.cpp ]] ||
  aarch64-linux-gnu-g++ -std=c++17 -isystem "$acl/headers" "$here/acl.cpp" -o "$store/acl" \
    "$acl/usr/lib/aarch64-linux-gnu/libarm_compute.so" -Wl,--allow-shlib-undefined

# Some peers choose kernels by these files. qemu shows its guest a sysroot's files in place of the host's.
for sysroot in "$store/sysroot" "$acl"; do
  cpus=$sysroot/sys/devices/system/cpu
  mkdir -p "$sysroot/proc" "$cpus/cpu0/regs/identification"
  echo 0 | tee "$cpus"/{possible,present,online,kernel_max} >/dev/null
  echo 0x00000000414fd0c1 >"$cpus/cpu0/regs/identification/midr_el1"
  printf '%s\t: %s\n' processor 0 BogoMIPS 50.00 \
    Features 'fp asimd aes pmull sha1 sha2 crc32 atomics fphp asimdhp cpuid asimdrdm lrcpc dcpop asimddp' \
    'CPU implementer' 0x41 'CPU architecture' 8 'CPU variant' 0x4 'CPU part' 0xd0c 'CPU revision' 1 \
    >"$sysroot/proc/cpuinfo"
done
