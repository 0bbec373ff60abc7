# The steps that ./dev and .ci/run are made of. The caller sets `root` to the checkout.
source "$root/cmake/require.sh"

build=${PULLBACK_BUILD:-$root/build}
mkdir -p "$build" && build=$(cd "$build" && pwd)
jobs=${JOBS:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}
basics="compiler cmake ninja eigen boost"

# configure FOLDER [CMAKE OPTION...]. Build output goes to standard error, which leaves standard output to the program.
configure() {
  # CMake reads CXX only in a new folder, and takes no launcher in it.
  local folder=$build/$1 words launcher=${CMAKE_CXX_COMPILER_LAUNCHER:-}
  read -ra words <<<"${CXX:-c++}"
  if [[ ${words[1]:--} != -* ]]; then launcher=${words[0]} words=("${words[@]:1}"); fi
  if [[ $(cat "$folder/compiler" 2>/dev/null) != "$launcher ${words[*]}" ]]; then
    rm -rf "$folder/CMakeCache.txt" "$folder/CMakeFiles"
    mkdir -p "$folder" && echo "$launcher ${words[*]}" >"$folder/compiler"
  fi
  CXX=${words[*]} CMAKE_CXX_COMPILER_LAUNCHER=$launcher \
    cmake -S "$root" -B "$folder" -G Ninja "${@:2}" | sed -n '/Skipping/p' >&2
}

# compile FOLDER [TARGET...]
compile() {
  ninja -C "$build/$1" -j "$jobs" -k 0 "${@:2}" >&2
}

# run_tests FOLDER REGEX [CMAKE OPTION...]
run_tests() {
  configure "$1" -DBUILD_TESTING=ON -DPULLBACK_FILTER="$2" "${@:3}"
  compile "$1"
  ctest --test-dir "$build/$1" -j "$jobs" --output-on-failure --no-tests=error --timeout 600
}

require_for_tests() {
  require $basics catch2 json
  require csv pkg-config ceres lbfgspp nlopt ipopt mpi mpirun || echo "The tests that need these will be skipped." >&2
}

# The project's C++ files. The hand-written baselines are a fixed yardstick and keep their own format.
sources() {
  git ls-files --cached --others --exclude-standard '*.hpp' '*.cpp' '*.cu' ':!benchmarks/baselines'
}
