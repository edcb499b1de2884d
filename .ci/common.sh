# Shared by the scripts in this folder, which source it. Moves to the root of the checkout.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
cache=${XDG_CACHE_HOME:-$HOME/.cache}/pyacl-ci
jobs=${JOBS:-$(nproc)}
mkdir -p "$cache"
unset PYTHONDONTWRITEBYTECODE # each process would compile torch and the tests again

retry() {
  "$@" || { sleep 5 && "$@"; } || { sleep 30 && "$@"; }
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the Debian packages that are missing.
need() {
  local package missing=() apt=(as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  (
    flock 7 # against a step that runs beside this one
    # One unreachable third-party source fails the update but leaves Debian's own lists usable.
    "${apt[@]}" update || true
    retry "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
  ) 7>"$cache/apt.lock"
}

# Makes a virtual environment at $1, unless there is one, and installs the other arguments in it.
environment() {
  if [[ ! -x $1/bin/pip ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || need python3-venv python3-dev
    python3 -m venv "$1"
  fi
  (($# == 1)) || retry "$1/bin/pip" install -q --no-compile "${@:2}"
}

# Sets up build/$1 with the other arguments as CMake options.
configure() {
  local build=$root/build/$1
  cmake -S . -B "$build" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DPYACL_WERROR=ON \
    -DCMAKE_LIBRARY_OUTPUT_DIRECTORY="$build/site/pyacl" \
    -DPython_EXECUTABLE="$(command -v python3)" -Dpybind11_DIR="$(python3 -m pybind11 --cmakedir)" \
    "${@:2}" >/dev/null
}

# Builds the package into build/$1/site with the other arguments as CMake options, incrementally.
build_site() {
  local build=$root/build/$1
  configure "$@"
  ninja --quiet -j "$jobs" -C "$build"
  find "$build/site/pyacl" -name '*.py' -delete
  tar -C python --exclude='*.so' --exclude=__pycache__ -c pyacl | tar -C "$build/site" -x
}
