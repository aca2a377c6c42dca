# shellcheck shell=bash
# Installs what is missing. Sourced by the other scripts, from the top of the sources.

LLVM=${LLVM:-22}
# The release that our version of tch is written against.
TORCH_VERSION=2.13.0
# Outside the sources, since the installed trainer goes on using it.
TORCH_HOME=${XDG_DATA_HOME:-$HOME/.local/share}/paa-cc-libtorch
LLVM_HOME=${XDG_DATA_HOME:-$HOME/.local/share}/paa-cc-llvm

say() { printf '\n==> %s\n' "$*" >&2; }

fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    fail "there is no sudo; as root, run: $*"
  fi
}

need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    say "This system has no apt. Make sure that it has the equivalents of: $*"
    return
  fi
  local package missing=()
  for package in "$@"; do
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "Installing with apt: ${missing[*]}"
  # One stale list need not stop the others from serving.
  as_root apt-get update -q || true
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -q --no-install-recommends "${missing[@]}"
}

find_conda() { command -v micromamba || command -v mamba || command -v conda; }

# Whether that version is installed, with its clang and headers.
has_llvm() {
  local config
  for config in "llvm-config-$1" llvm-config; do
    [[ $("$config" --version 2>/dev/null) = "$1".* ]] && [ -x "$("$config" --bindir)/clang" ] &&
      [ -e "$("$config" --includedir)/llvm/IR/Module.h" ] && return
  done
  return 1
}

# Sets LLVM to the newest version that is installed, if any is.
prefer_installed_llvm() {
  local version
  for version in 18 19 20 21 22; do
    if has_llvm "$version"; then LLVM=$version; fi
  done
}

# Debian 12 has 19 and 22. The others come from conda-forge, unless apt has them.
need_llvm() {
  command -v cargo >/dev/null || fail "cargo is not on PATH; install Rust first"
  [[ $LLVM =~ ^(18|19|20|21|22)$ ]] || fail "the LLVM version must be from 18 to 22, not '$LLVM'"
  need_packages build-essential
  if has_llvm "$LLVM"; then return; fi
  local conda folder=$LLVM_HOME/$LLVM
  if [[ $LLVM =~ 19|22 ]] || apt-cache show "llvm-$LLVM-dev" &>/dev/null || ! conda=$(find_conda); then
    need_packages "clang-$LLVM" "llvm-$LLVM-dev"
    return
  fi
  if [ ! -e "$folder/complete" ]; then
    say "Installing LLVM $LLVM from conda-forge into $folder"
    rm -rf "$folder"
    # Clang 18 cannot read the headers of the newest libstdc++.
    "$conda" create -y -q -p "$folder" --override-channels -c conda-forge "clangxx=$LLVM" "llvmdev=$LLVM" \
      "lld=$LLVM" "compiler-rt=$LLVM" lib{stdcxx,gcc}-devel_linux-64=13
    touch "$folder/complete"
  fi
  export "LLVM_SYS_${LLVM}1_PREFIX=$folder" PATH=$PATH:$folder/bin
}

is_libtorch() { [ -e "$1/lib/libtorch.so" ] && [ -d "$1/include/torch" ]; }

# Exports LIBTORCH.
need_libtorch() {
  if [ -n "${LIBTORCH:-}" ]; then
    is_libtorch "$LIBTORCH" || fail "LIBTORCH is $LIBTORCH, which has no lib/libtorch.so and include/torch"
    LIBTORCH=$(realpath "$LIBTORCH")
  else
    [ -e "$TORCH_HOME/complete" ] || install_libtorch
    LIBTORCH=$TORCH_HOME/$(cat "$TORCH_HOME/complete")
  fi
  export LIBTORCH
}

# The file `complete` is written last, and says where in TORCH_HOME the library is.
install_libtorch() {
  local conda
  mkdir -p "$TORCH_HOME"
  if conda=$(find_conda); then
    say "Installing libtorch $TORCH_VERSION from conda-forge into $TORCH_HOME"
    rm -rf "$TORCH_HOME/conda"
    if "$conda" create -y -q -p "$TORCH_HOME/conda" --override-channels -c conda-forge "libtorch=$TORCH_VERSION=cpu_mkl*"; then
      echo conda >"$TORCH_HOME/complete"
      return
    fi
  fi
  need_packages python3-venv
  say "Installing PyTorch $TORCH_VERSION's wheel, with the CUDA libraries it needs (several GB), into $TORCH_HOME"
  rm -rf "$TORCH_HOME/wheel"
  /usr/bin/python3 -m venv "$TORCH_HOME/wheel"
  "$TORCH_HOME/wheel/bin/pip" install --quiet --no-cache-dir "torch==$TORCH_VERSION"
  (cd "$TORCH_HOME" && echo wheel/lib/python3*/site-packages/torch) >"$TORCH_HOME/complete"
}

# Tells a bare build which LLVM to take. A feature would too, but each set of features is compiled from nothing.
point_to_llvm() {
  local variable=LLVM_SYS_${LLVM}1_PREFIX config prefix
  config=$(command -v "llvm-config-$LLVM" || echo llvm-config)
  prefix=${!variable:-$("$config" --prefix)}
  unset LLVM_SYS_{18,19,20,21,22}1_PREFIX
  export "$variable=$prefix"
}

# Sets FEATURES to Cargo's options, with the trainer unless TRAINER is 0.
choose_features() {
  point_to_llvm
  FEATURES=(--no-default-features)
  if [ "${TRAINER:-1}" != 0 ]; then
    need_libtorch
    FEATURES+=(--features train)
  fi
}

# Takes --llvm N and --no-trainer, and leaves the other arguments in REST.
read_options() {
  REST=()
  while [ $# -gt 0 ]; do
    case $1 in
    --llvm) LLVM=${2:-} && shift ;;
    --llvm=*) LLVM=${1#*=} ;;
    --no-trainer) TRAINER=0 ;;
    *) REST+=("$1") ;;
    esac
    shift || true
  done
}

# Builds this checkout and puts it first on PATH, with the tools that bench/ uses.
prepare_to_measure() {
  need_llvm
  need_packages python3-dev python3-venv libjpeg-dev zlib1g-dev "libclang-rt-$LLVM-dev" valgrind dpkg-dev \
    autoconf automake autopoint libtool gettext bison pkg-config cmake ninja-build libogg-dev libgmp-dev libpng-dev flex \
    qemu-user
  choose_features
  cargo build --locked --release "${FEATURES[@]}"
  PATH=$(realpath "${CARGO_TARGET_DIR:-target}")/release:$PATH
  # Its first run makes paa-c++.
  paa --version >&2
}
