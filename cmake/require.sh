# Shell functions for ./dev and .ci/run that install what is missing, say so, or else name what to install.

# Each row: name, how to tell that it is there (a program, a <header> or a /path), and its apt, dnf and brew packages.
known_requirements="
compiler      c++                           g++                   gcc-c++                 gcc
cmake         cmake                         cmake                 cmake                   cmake
ninja         ninja                         ninja-build           ninja-build             ninja
pkg-config    pkg-config                    pkg-config            pkgconf                 pkgconf
python        python3                       python3               python3                 python
git           git                           git                   git                     git
dpkg          dpkg-deb                      dpkg                  dpkg                    dpkg
eigen         <eigen3/Eigen/Core>           libeigen3-dev         eigen3-devel            eigen
boost         <boost/hana.hpp>              libboost-dev          boost-devel             boost
catch2        <catch2>                      catch2                catch-devel             catch2
json          <nlohmann/json.hpp>           nlohmann-json3-dev    json-devel              nlohmann-json
benchmark     <benchmark/benchmark.h>       libbenchmark-dev      google-benchmark-devel  google-benchmark
csv           <csv.h>                       libcsv-dev            libcsv-devel            libcsv
ceres         <ceres/ceres.h>               libceres-dev          ceres-solver-devel      ceres-solver
lbfgspp       <LBFGS.h>                     liblbfgspp-dev        -                       -
nlopt         <nlopt.hpp>                   libnlopt-cxx-dev      NLopt-devel             nlopt
ipopt         <coin*/IpTNLP.hpp>            coinor-libipopt-dev   coin-or-Ipopt-devel     ipopt
mpi           mpicxx                        mpi-default-dev       openmpi-devel           open-mpi
mpirun        mpirun                        mpi-default-bin       openmpi                 open-mpi
adolc         <adolc/adolc.h>               libadolc-dev          adol-c-devel            adol-c
sacado        <trilinos/Sacado.hpp>         libtrilinos-sacado-dev  -                     -
kokkos        <trilinos/Kokkos_Macros.hpp>  libtrilinos-kokkos-dev  -                     -
aarch64       aarch64-linux-gnu-g++         g++-aarch64-linux-gnu  -                      -
qemu          qemu-aarch64                  qemu-user             qemu-user               -
clang         clang++-19                    clang-19              -                       -
clang-format  clang-format-19               clang-format-19       -                       -
clang-tidy    clang-tidy-19                 clang-tidy-19         -                       -
clang-runtime /usr/lib/llvm-19/lib/clang/19/lib/linux  libclang-rt-19-dev  -              -
clang-openmp  /usr/lib/llvm-19/lib/libomp.so           libomp-19-dev       -              -
symbolizer    llvm-symbolizer-19            llvm-19               -                       -
"

is_present() {
  local prefix prefixes=${CMAKE_PREFIX_PATH:-}
  case $1 in
    /*) [[ -e $1 ]] ;;
    \<*) for prefix in ${prefixes//:/ } ${CONDA_PREFIX:-} /usr /usr/local /opt/homebrew; do
           compgen -G "$prefix/include/${1//[<>]/}" >/dev/null && return
         done
         return 1 ;;
    *) command -v "$1" >/dev/null ;;
  esac
}

# CXX may be a compiler behind a launcher, as in "ccache g++". The user chose it, so nothing is installed in its place.
check_compiler() {
  local word words
  read -ra words <<<"$CXX"
  for word in "${words[@]}"; do
    [[ $word == -* ]] || is_present "$word" || { echo "CXX names $word, which is not a program here." && exit 1; }
  done
}

may_install() { [[ ${PULLBACK_INSTALL_MISSING:-yes} =~ ^(yes|1|on|true)$ ]]; }

# install_packages MANAGER PACKAGE...
install_packages() {
  local as_root=
  ((EUID == 0)) || [[ $1 == brew ]] || as_root=sudo
  echo "Installing with ${as_root:+sudo }$1: ${*:2} (PULLBACK_INSTALL_MISSING=no turns this off)"
  local command=($as_root "$1" install) package
  case $1 in
    apt-get) $as_root apt-get update -qq || true
             command=($as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends) ;;
    dnf) command+=(-y) ;;
  esac
  "${command[@]}" "${@:2}" && return
  # One package that is not to be had must not keep the others out.
  (($# == 2)) || for package in "${@:2}"; do "${command[@]}" "$package" || true; done
}

# Installs those of the named requirements that are missing. Fails, naming those that it cannot install.
require() {
  local manager name probe apt dnf brew package row missing=() packages=() status=0
  for manager in apt-get dnf brew none; do command -v $manager >/dev/null && break; done
  while read -r name probe apt dnf brew; do
    if [[ -z $name || " $* " != *" $name "* ]]; then continue; fi
    if [[ $name == compiler && -n ${CXX:-} ]]; then check_compiler && continue; fi
    if is_present "$probe"; then continue; fi
    case $manager in dnf) package=$dnf ;; brew) package=$brew ;; *) package=$apt ;; esac
    missing+=("$probe $name (Debian: $apt)")
    [[ $package == - ]] || packages+=("$package")
  done <<<"$known_requirements"
  ((${#missing[@]})) || return 0

  if [[ $manager != none ]] && ((${#packages[@]})) && may_install; then
    install_packages $manager "${packages[@]}" || true
  fi
  for row in "${missing[@]}"; do
    is_present "${row%% *}" || { echo "Please install ${row#* }" && status=1; }
  done
  return $status
} >&2

# Makes sure that the folder $1 is a conda-forge environment with the packages that follow.
require_conda() {
  local prefix=$1 package missing=()
  shift
  for package; do
    compgen -G "$prefix/conda-meta/${package%%[=<>]*}-[0-9]*.json" >/dev/null || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ! may_install || ! command -v micromamba >/dev/null; then
    echo "Please put conda-forge's ${missing[*]} into $prefix, for example with micromamba"
    return 1
  fi
  echo "Installing with micromamba into $prefix: ${missing[*]}"
  micromamba "$([[ -d $prefix/conda-meta ]] && echo install || echo create)" \
    --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
} >&2
