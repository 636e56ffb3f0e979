# shellcheck shell=bash
# Finds or makes the build environment for ./dev: the host where its packages are new enough,
# and otherwise a Debian 13 root under the user's cache folder.
# Callers use prepare_environment [--no-checks], then in_environment COMMAND...

: "${top:?the folder of the checkout}"
cache=${XDG_CACHE_HOME:-$HOME/.cache}/gst-xpu-dev
package_list=$top/tools/dev/packages.txt
unpacked=$cache/unpacked
with_checks=true # whether to install what only the tests and the linters need
root= # stays empty when the host is the environment

say() { printf 'dev: %s\n' "$*" >&2; }
die() {
  say "$@"
  exit 1
}
as_root() {
  if [ "$(id -u)" = 0 ]; then
    "$@"
  else
    command -v sudo >/dev/null || die "installing packages needs sudo, which is not installed"
    sudo --preserve-env=http_proxy,https_proxy,no_proxy "$@"
  fi
}

wanted_lines() { if $with_checks; then cat "$package_list"; else sed '/^\[checks]/,$d' "$package_list"; fi; }
packages() { wanted_lines | awk '/^[a-z]/ && !/\+unpack|\+only-backports|\+left-out/ { print $1 }'; }
unpacked_packages() { awk '/^[a-z].*\+unpack/ { print $1 }' "$package_list"; }
backported_packages() { wanted_lines | awk '/^[a-z].*\+(only-)?backports/ { print $1 }'; }
is_installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }

# Installs only what is absent, and upgrades nothing that was asked for, so the graphics driver stays.
install_on_host() {
  local package missing=()
  flock 8
  for package in "$@"; do is_installed "$package" || missing+=("$package"); done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "installing on this machine: ${missing[*]}"
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-upgrade \
    --no-remove "${missing[@]}" >/dev/null
} 8>"$cache/host.lock"

# Debian 13 and Ubuntu 25.04 are the first with every package, at GStreamer 1.26.
host_is_new_enough() {
  local ID='' VERSION_ID=''
  # shellcheck source=/dev/null
  . /etc/os-release
  case $ID in
    debian) [ "${VERSION_ID:-99}" -ge 13 ] ;; # testing and unstable have no number
    ubuntu) [ "${VERSION_ID%%.*}" -ge 25 ] ;;
    *) false ;;
  esac
}

# The host's own Debian mirror, or else debootstrap's default.
debian_mirror() {
  [ -z "${GST_XPU_DEV_MIRROR:-}" ] || { echo "$GST_XPU_DEV_MIRROR" && return; }
  command -v apt-get >/dev/null || return 0
  # shellcheck disable=SC2016 # apt expands it
  apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | grep -m1 '^http' || true
}

as_root_in_root() {
  as_root bwrap --bind "$root" / --dev /dev --proc /proc --ro-bind-try /etc/resolv.conf /etc/resolv.conf \
    --ro-bind-try /etc/hosts /etc/hosts --cap-add ALL --chdir / --setenv DEBIAN_FRONTEND noninteractive \
    --setenv LC_ALL C --setenv PATH /usr/sbin:/usr/bin --unsetenv TMPDIR "$@"
}
root_apt() { as_root_in_root apt-get -y -qq "$@" >>"$cache/root.log" 2>&1; }

# The tests of the packages need a second root, which starts as a copy of what the first began as, if that is recent.
bootstrap_root() {
  local mirror base=$cache/base.tar
  flock 8
  mirror=$(debian_mirror)
  say "building a Debian 13 root in $root; this takes a few minutes"
  as_root rm -rf --one-file-system "$root"
  if [ -n "$(find "$base" -mtime -1 2>/dev/null)" ]; then
    mkdir "$root" && as_root tar --extract --file="$base" --directory="$root"
    return
  fi
  as_root debootstrap --variant=minbase trixie "$root" ${mirror:+"$mirror"} >"$cache/root.log" 2>&1 ||
    die "debootstrap failed; see $cache/root.log"
  # Carry over how the host reaches its mirror: proxies and date checks.
  if command -v apt-config >/dev/null; then
    apt-config dump | { grep -iE '^Acquire::(https?::Proxy|Check-)' || true; } |
      as_root tee "$root/etc/apt/apt.conf.d/50host" >/dev/null
  fi
  echo force-unsafe-io | as_root tee "$root/etc/dpkg/dpkg.cfg.d/unsafe-io" >/dev/null
  as_root tar --create --directory="$root" . >"$base.part" && mv "$base.part" "$base"
} 8>"$cache/base.lock"

use_backports() {
  local list=$root/etc/apt/sources.list.d/backports.list
  sed 's/ trixie / trixie-backports /' "$root/etc/apt/sources.list" | as_root tee "$list" >/dev/null
  root_apt update --error-on=any
}

# apt takes nothing from backports unless it is told to, and the packages of one source must come together.
prefer_backports_of() {
  as_root_in_root apt-cache show "${@/%//trixie-backports}" |
    awk '/^Source:/ { print "Package: src:" $2 "\nPin: release n=trixie-backports\nPin-Priority: 990\n" }' |
    as_root tee "$root/etc/apt/preferences.d/backports" >/dev/null
}

# OpenCV's development files alone would bring 160 packages and 0.7 GB.
install_stand_in() {
  local provided
  provided=$(awk '/^[a-z].*\+left-out/ { print $1 " (= 99)" }' "$package_list" | paste -sd,)
  as_root install -D --mode=644 /dev/stdin "$root/stand-in/DEBIAN/control" <<END
Package: gst-xpu-dev-stand-in
Version: 1
Architecture: all
Maintainer: gst-xpu
Provides: $provided
Description: stands in for dependencies that gst-xpu does not use
END
  as_root_in_root sh -c 'dpkg-deb --build stand-in && dpkg --install stand-in.deb && rm -r stand-in stand-in.deb' \
    >>"$cache/root.log" 2>&1 || die "the stand-in package could not be installed; see $cache/root.log"
}

# Nobody reads the root's manuals, and most of its Python is only there as a dependency. Each takes dpkg a while.
install_in_root() {
  local unused='/(mpmath|mypyc?|scipy|setuptools|skimage|sympy|tests?)/'
  say "installing $# packages in the root, as $package_list lists them"
  printf 'path-exclude=/usr/share/%s/*\n' doc info man | as_root tee "$root/etc/dpkg/dpkg.cfg.d/no-manuals" >/dev/null
  as_root ln -sf /usr/bin/true "$root/usr/local/bin/py3compile"
  root_apt install --no-install-recommends -o DPkg::Path=/usr/local/bin:/usr/sbin:/usr/bin "$@" &&
    as_root_in_root python3 -m compileall -qq -j0 -x "$unused" /usr/lib/python3/dist-packages &&
    as_root rm "$root/usr/local/bin/py3compile" && root_apt clean &&
    if $with_checks; then as_root touch "$root/.has-checks"; fi
}

# A changed package list builds a new root, since stable packages may not install beside backported ones.
prepare_root() {
  local wanted backported
  root=$cache/trixie
  if ! cmp -s "$package_list" "$root/.packages"; then
    if command -v apt-get >/dev/null; then
      install_on_host debootstrap bubblewrap debian-archive-keyring
    elif ! command -v bwrap >/dev/null || ! as_root sh -c 'command -v debootstrap' >/dev/null; then
      die "install debootstrap and bubblewrap with your package manager, then run this again"
    fi
    bootstrap_root
    install_stand_in
    mapfile -t wanted < <(packages)
    mapfile -t backported < <(backported_packages)
    if use_backports && prefer_backports_of "${backported[@]}"; then
      wanted+=("${backported[@]}")
    else
      as_root touch "$root/.no-backports"
      as_root rm -f "$root/etc/apt/sources.list.d/backports.list"
      root_apt update || die "the lists of packages could not be had; see $cache/root.log"
    fi
    install_in_root "${wanted[@]}" || die "installing packages failed; see $cache/root.log"
    as_root cp "$package_list" "$root/.packages"
  elif $with_checks && [ ! -e "$root/.has-checks" ]; then
    mapfile -t wanted < <(packages)
    { root_apt update && install_in_root "${wanted[@]}"; } || die "installing packages failed; see $cache/root.log"
  fi
  [ ! -e "$root/.no-backports" ] ||
    say "trixie-backports could not be had, so there is no XRT, and lavapipe has no cooperative matrices." \
      "The suites 'npu' and 'matrix' are lost."
}

# Python packages that the distribution lacks, on top of those it has.
prepare_python() {
  cmp -s "$top/tools/dev/requirements.txt" "$venv/.requirements" && return
  say "installing in $venv: $(grep -v '^#' "$top/tools/dev/requirements.txt" | xargs)"
  in_environment /usr/bin/python3 -m venv --clear --system-site-packages "$venv"
  in_environment "$venv/bin/pip" install --quiet --requirement "$top/tools/dev/requirements.txt"
  cp "$top/tools/dev/requirements.txt" "$venv/.requirements"
}

# A kernel's metapackage only names the package that has the files.
prepare_unpacked() {
  local package name
  [ "$(cat "$unpacked/.packages" 2>/dev/null)" != "$(unpacked_packages)" ] || return 0
  say "unpacking in $unpacked: $(unpacked_packages | xargs)"
  rm -rf "$unpacked" && mkdir -p "$unpacked"
  for package in $(unpacked_packages); do
    name=$(LC_ALL=C in_environment apt-cache depends "$package" | sed -n 's/^ *Depends: \(linux-image-.*\)/\1/p') || true
    if (cd "$unpacked" && in_environment apt-get -qq -o APT::Sandbox::User=root download "${name:-$package}"); then
      in_environment dpkg -x "$unpacked"/*.deb "$unpacked"
      rm "$unpacked"/*.deb
    else
      say "$package could not be had, so the tests that need it are lost. Remove $unpacked to try again."
    fi
  done
  unpacked_packages >"$unpacked/.packages"
}

prepare_environment() {
  local wanted
  [ "${1:-}" != --no-checks ] || with_checks=false
  mkdir -p "$cache"
  {
    flock 9
    if [ -z "${GST_XPU_DEV_ROOT:-}" ] && host_is_new_enough; then
      mapfile -t wanted < <(packages)
      install_on_host "${wanted[@]}"
    else
      prepare_root
    fi
    venv=$cache/python${root:+-trixie}
    { ! $with_checks || prepare_unpacked; } &
    prepare_python
    wait $!
  } 9>"$cache/lock" >&2
}

# The root gives the system folders; everything else, the devices included, is the caller's.
in_environment() {
  [ -n "$root" ] || { PATH=$venv/bin:/usr/bin:$PATH "$@"; return; }
  local path variable mounts=()
  for path in usr etc var; do mounts+=(--ro-bind "$root/$path" "/$path"); done
  for path in bin sbin lib lib64; do mounts+=(--symlink "usr/$path" "/$path"); done
  for path in /*; do
    case $path in
      /usr | /etc | /var | /bin | /sbin | /lib* | /lost+found) ;;
      *) [ ! -d "$path" ] || mounts+=(--dev-bind "$path" "$path") ;;
    esac
  done
  for path in /etc/{resolv.conf,hosts,passwd,group,ssl/certs} /var/tmp; do mounts+=(--bind-try "$path" "$path"); done
  # The host's certificate folder is links into these two.
  for path in /usr/local/share/ca-certificates /usr/share/ca-certificates; do
    [ ! -d "$root$path" ] || mounts+=(--ro-bind-try "$path" "$path")
  done
  # Folders of the caller's that lie under a system folder, such as a home in /var.
  for path in "$(dirname "$top")" "$cache" "$PWD"; do
    case $path in
      /var/?*) mounts+=(--tmpfs /var --bind /var/tmp /var/tmp) && break ;;
    esac
  done
  for path in "$(dirname "$top")" "$cache" "$PWD"; do
    case $path in /var/?* | /usr/src | /usr/local/src) mounts+=(--bind "$path" "$path") ;; esac
  done
  # Certificate files that the environment names where the root has nothing.
  for variable in SSL_CERT_FILE REQUESTS_CA_BUNDLE CURL_CA_BUNDLE PIP_CERT; do
    path=${!variable:-}
    if [ -f "$path" ] && [[ $path =~ ^/(etc|usr|var)/ && $path != /etc/ssl/certs/* ]]; then
      mounts+=(--ro-bind "$path" "/certificates/$variable" --setenv "$variable" "/certificates/$variable")
    fi
  done
  # Ctrl+C is for the command, which may have a file to finish. bwrap would die of it, and take the command along.
  (
    trap '' INT
    exec bwrap "${mounts[@]}" --die-with-parent --chdir "$PWD" --setenv PATH "$venv/bin:/usr/bin:/usr/sbin:$PATH" \
      /usr/bin/env --default-signal=INT "$@"
  )
}
