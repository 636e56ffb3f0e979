# shellcheck shell=bash
# What the slow suites need from outside the build environment. Callers use prepare_suites SUITE...

: "${top:?} ${cache:?} ${build:?}"

# Without micromamba, the tests that need it are skipped and say so.
install_from_conda_forge() {
  local prefix=$cache/$1
  shift
  [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ] && command -v micromamba >/dev/null || return 0
  say "installing from conda-forge in $prefix: $*"
  rm -rf "$prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
  echo "$*" >"$prefix/.packages"
}

# Only the wheel's own files. Without pip or the wheel, the tests that need it are skipped and say so.
install_wheel() {
  local prefix=$cache/$1
  [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$2" ] || return 0
  say "installing from PyPI in $prefix: $2"
  rm -rf "$prefix"
  in_environment python3 -m pip install --quiet --no-deps --only-binary :all: --target "$prefix" "$2" || return 0
  echo "$2" >"$prefix/.packages"
}

# These are no part of "slow": they are large, and Qualcomm's is proprietary. To name that suite is to accept its
# licence, which is onnxruntime_qnn/Qualcomm_LICENSE.pdf in the wheel.
prepare_providers() {
  if [[ " $* " =~ \ (onnxruntime|qnn)\  ]]; then install_from_conda_forge onnxruntime 'onnxruntime-cpp=1.24.2=*cpu*'; fi
  if [[ " $* " == *" openvino "* ]]; then install_wheel onnxruntime-openvino onnxruntime-openvino==1.24.1; fi
  if [[ " $* " == *" qnn "* ]]; then install_wheel onnxruntime-qnn onnxruntime-qnn==2.7.0; fi
}

# What our packages for users depend on by name.
named_dependencies() {
  awk '/^[A-Z]/ { field = $1 } /^Package:/ { wanted = $2 !~ /-(dev|npu)$/ } wanted && field == "Depends:"' \
    "$top/tools/debian/control" | sed 's/^Depends://' | tr , '\n' | grep -vE 'xpu|[$]|^$' | paste -sd,
}

# The part of prepare_fresh_root that needs no build. A recent root that has got no further is kept.
start_fresh_root() (
  root=$cache/fresh
  [ -z "$(find "$root/.started" -mtime -1 -newer "$top/tools/debian/control" 2>/dev/null)" ] || exit 0
  command -v apt-get >/dev/null && install_on_host debootstrap bubblewrap debian-archive-keyring
  bootstrap_root
  { use_backports && prefer_backports_of libxrt-npu2 &&
    root_apt satisfy --no-install-recommends "$(named_dependencies)"; } || die "see $cache/root.log"
  as_root touch "$root/.started"
)

# A new Debian 13 root, with the packages that ./dev package builds and only what they depend on.
prepare_fresh_root() {
  local packages=$build/packages
  in_environment "$top/tools/dev/package" "$build" &
  start_fresh_root
  wait $! || die "the packages could not be built"
  (
    root=$cache/fresh
    as_root rm "$root/.started"
    as_root mkdir "$root/packages"
    as_root cp "$packages"/*.deb "$root/packages"
    as_root rm "$root"/packages/*-dev_*.deb
    cd "$root"
    root_apt install --no-install-recommends ./packages/*.deb
  ) || die "the packages could not be installed; see $cache/root.log"
}

is_named() { [[ " ${*:2} " == *" slow "* || " ${*:2} " == *" $1 "* ]]; }

# This much needs no build environment, so it can be done while that is set up.
fetch_for_suites() {
  local version
  mkdir -p "$cache"
  {
    flock 9
    for version in 1.24 1.28; do
      if is_named "gstreamer-$version" "$@"; then
        install_from_conda_forge "gstreamer-$version" "gstreamer=$version" gst-plugins-{base,good,bad}
      fi
    done
    if is_named kubernetes "$@"; then install_from_conda_forge kubernetes kubernetes-{server,client}=1.34 etcd; fi
  } 9>"$cache/fetch.lock" >&2
}

fetch_for_packages() { { flock 9; start_fresh_root; } 9>"$cache/suites.lock" >&2; }

# Without them, the tests that need them are skipped and say so.
prepare_drm_shims() {
  in_environment flock "$cache/drivers.lock" "$top/tests/drivers/prepare" "$cache/drivers" ||
    say "Mesa's drm-shims could not be had, so most of the suite 'drivers' is lost."
}

# The new root is finished in the background, and its test waits for the lock. Callers wait for it in the end.
prepare_suites() {
  [ $# -gt 0 ] || return 0
  fetch_for_suites "$@"
  if is_named drivers "$@"; then prepare_drm_shims; fi
  { flock 9 && prepare_providers "$@"; } 9>"$cache/providers.lock" >&2
  if is_named packages "$@"; then { flock 9; prepare_fresh_root & } 9>"$cache/suites.lock" >&2; fi
}
