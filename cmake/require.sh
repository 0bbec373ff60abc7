# Shell functions for ./dev and .ci/run that install what is missing, say so, or else name what to install.

# Each row: name, how to tell that it is there (a program, a <header> or a /path), and its apt, dnf and brew packages.
known_requirements="
compiler      ${CXX:-c++}                   g++                   gcc-c++                 gcc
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
ceres         <ceres/ceres.h>               libceres-dev          ceres-solver-devel      ceres-solver
lbfgspp       <LBFGS.h>                     liblbfgspp-dev        -                       -
nlopt         <nlopt.hpp>                   libnlopt-cxx-dev      NLopt-devel             nlopt
ipopt         <coin*/IpTNLP.hpp>            coinor-libipopt-dev   coin-or-Ipopt-devel     ipopt
mpi           mpicxx                        mpi-default-dev       openmpi-devel           open-mpi
mpirun        mpirun                        mpi-default-bin       openmpi                 open-mpi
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

# Installs those of the named requirements that are missing. Fails, naming them, if it cannot.
require() {
  local manager name probe apt dnf brew package missing=() packages=() as_root=
  for manager in apt-get dnf brew none; do command -v $manager >/dev/null && break; done
  while read -r name probe apt dnf brew; do
    if [[ -z $name || " $* " != *" $name "* ]] || is_present "$probe"; then continue; fi
    case $manager in dnf) package=$dnf ;; brew) package=$brew ;; *) package=$apt ;; esac
    missing+=("$name (Debian: $apt)")
    packages+=("$package")
  done <<<"$known_requirements"
  ((${#missing[@]})) || return 0

  ((EUID == 0)) || as_root=sudo
  if [[ $manager != none && " ${packages[*]} " != *" - "* ]]; then
    echo "Installing with $manager: ${packages[*]}"
    case $manager in
      apt-get) $as_root apt-get update -qq || true
               $as_root env DEBIAN_FRONTEND=noninteractive \
                 apt-get install -qq -y --no-install-recommends "${packages[@]}" ;;
      dnf) $as_root dnf install -y "${packages[@]}" ;;
      brew) brew install "${packages[@]}" ;;
    esac && return
  fi
  printf 'Please install %s\n' "${missing[@]}"
  return 1
} >&2

# Makes sure that the folder $1 is a conda-forge environment with the packages that follow.
require_conda() {
  local prefix=$1 package missing=()
  shift
  for package; do
    compgen -G "$prefix/conda-meta/${package%%[=<>]*}-[0-9]*.json" >/dev/null || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ! command -v micromamba >/dev/null; then
    echo "Please install micromamba, or put conda-forge's ${missing[*]} into $prefix"
    return 1
  fi
  echo "Installing with micromamba into $prefix: ${missing[*]}"
  micromamba "$([[ -d $prefix/conda-meta ]] && echo install || echo create)" \
    --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@"
} >&2
