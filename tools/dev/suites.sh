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

# A new Debian 13 root, with the packages that ./dev package builds and only what they depend on.
prepare_fresh_root() {
  local packages=$build/packages
  command -v apt-get >/dev/null && install_on_host debootstrap bubblewrap debian-archive-keyring
  in_environment "$top/tools/dev/package" "$build" &
  (root=$cache/fresh && bootstrap_root && use_backports) || die "see $cache/root.log"
  wait $! || die "the packages could not be built"
  (
    root=$cache/fresh
    as_root mkdir "$root/packages"
    as_root cp "$packages"/*.deb "$root/packages"
    as_root rm "$root"/packages/*-dev_*.deb
    prefer_backports_of libxrt-npu2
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

# Without them, the tests that need them are skipped and say so.
prepare_drm_shims() {
  in_environment flock "$cache/drivers.lock" "$top/tests/drivers/prepare" "$cache/drivers" ||
    say "Mesa's drm-shims could not be had, so most of the suite 'drivers' is lost."
}

prepare_suites() {
  [ $# -gt 0 ] || return 0
  fetch_for_suites "$@"
  if is_named drivers "$@"; then prepare_drm_shims; fi
  if is_named packages "$@"; then { flock 9; prepare_fresh_root; } 9>"$cache/suites.lock" >&2; fi
}
