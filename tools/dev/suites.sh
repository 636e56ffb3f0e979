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
  # The code is the same without debug symbols, and compiles sooner.
  DEB_CFLAGS_STRIP=-g DEB_CXXFLAGS_STRIP=-g DEB_BUILD_OPTIONS=noautodbgsym \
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

# Debian's cross compiler, our build dependencies for arm64, and QEMU, in a root of their own.
start_arm64_root() {
  local root=$cache/arm64 control=$top/tools/debian/control
  if [ -e "$root/.started" ] && cmp -s "$control" "$root/source/debian/control"; then return; fi
  command -v apt-get >/dev/null && install_on_host debootstrap bubblewrap debian-archive-keyring
  [ -e "$root/.started" ] || bootstrap_root
  as_root rm -f "$root/.started"
  as_root install -D --mode=644 "$control" "$root/source/debian/control"
  say "installing in $root: a cross compiler for arm64, the libraries to build with, and QEMU"
  {
    as_root_in_root dpkg --add-architecture arm64 && root_apt update --error-on=any &&
      root_apt build-dep --no-install-recommends --host-architecture arm64 -P cross,pkg.gst-xpu.nonpu /source &&
      root_apt install --no-install-recommends crossbuild-essential-arm64 git lintian qemu-user && root_apt clean
  } || die "see $cache/root.log"
  as_root touch "$root/.started"
}

# Builds the packages for arm64, and installs them in that root. The tests start QEMU themselves.
prepare_arm64() {
  local root=$cache/arm64
  start_arm64_root
  in_environment "$top/tools/dev/package" "$build" arm64 || die "the packages for arm64 could not be built"
  as_root rm -rf "$root/packages"
  as_root cp -r "$build/packages-arm64" "$root/packages"
  (
    cd "$root" &&
      root_apt install --reinstall --no-install-recommends ./packages/{gst-xpu,gstreamer1.0-xpu*,libgstxpu-1.0-0}_*.deb
  ) || die "the packages for arm64 could not be installed; see $cache/root.log"
}

# With a store of its own, so that the machine's images are left alone.
own_buildah() {
  as_root buildah --root "$cache/container/storage" --runroot "$cache/container/run" --storage-driver vfs "$@"
}

# Builds the image of examples/kubernetes, and leaves its files in container/image and its settings in image.json.
# A new Debian root stands in for debian:13-slim, so that no image registry is needed.
prepare_container() {
  local folder=$cache/container container
  ! command -v apt-get >/dev/null || install_on_host buildah debootstrap debian-archive-keyring
  as_root rm -rf --one-file-system "$folder"
  mkdir -p "$folder/models"
  PYTHONPATH=$top/tests in_environment python3 -B "$top/tests/container/make_model.py" "$folder/models"
  local root=$folder/base
  bootstrap_root
  as_root_in_root apt-get dist-clean
  container=$(own_buildah from scratch)
  own_buildah add --quiet "$container" "$root" / >/dev/null
  own_buildah commit --quiet --rm "$container" debian:13-slim >/dev/null

  say "building the image; this takes a few minutes"
  own_buildah build --isolation chroot --pull-never --file "$top/examples/kubernetes/Containerfile" \
    --build-context "models=$folder/models" --tag multi-camera "$top" >"$folder/build.log" 2>&1 ||
    die "the image could not be built; see $folder/build.log"
  container=$(own_buildah from --pull-never multi-camera)
  as_root mv "$(own_buildah mount "$container")" "$folder/image"
  own_buildah inspect --type image multi-camera >"$folder/image.json"
  as_root rm -rf --one-file-system "$root" "$folder/storage" "$folder/run"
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
  # These two are no part of "slow", since each builds the project again in a root of its own.
  if [[ " $* " == *" arm64 "* ]]; then { flock 9 && prepare_arm64; } 9>"$cache/arm64.lock" >&2; fi
  if [[ " $* " == *" container "* ]]; then { flock 9 && prepare_container; } 9>"$cache/container.lock" >&2; fi
  if is_named packages "$@"; then { flock 9; prepare_fresh_root & } 9>"$cache/suites.lock" >&2; fi
}
