#!/usr/bin/env bash
# Builds and runs consumer/, outside the checkout, in every way that docs/installing.md describes.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp -r "$root/tests/packaging/consumer" .

fail() { echo "$*" >&2; exit 1; }
quietly() { "$@" >log 2>&1 || { cat log; fail "Failed: $*"; }; }

# consume WAY [CMAKE OPTION...]
consume() {
  quietly cmake -S consumer -B "by_$1" -G Ninja -DWAY="$1" "${@:2}"
  [[ $(grep -c '"file":' "by_$1/compile_commands.json") == 2 ]] || fail "$1 builds more than the consumer"
  quietly cmake --build "by_$1"
  quietly "by_$1/consumer"
}

# generate FOLDER SLOPE [CMAKE OPTION...]: the generated function gives that slope.
generate() {
  quietly cmake -S consumer -B "$1" -G Ninja -DGENERATES=ON "${@:3}"
  quietly cmake --build "$1" --target generated
  [[ $("$1/generated") == "$2" ]] || fail "The generated function of $1 does not give $2"
}
export CMAKE_EXPORT_COMPILE_COMMANDS=ON

# compile_by_hand FLAG...
compile_by_hand() {
  quietly ${CXX:-c++} -Wall -Wextra -Wconversion -Wshadow -Werror "$@" consumer/*.cpp -o by_hand
  quietly ./by_hand
}

echo "The headers define only PULLBACK_ macros"
# `I` is only set aside for Boost.Hana; foreign_macros_test.cpp checks that it comes back.
if grep -rnE '^\s*#\s*(define|undef)\s' "$root/include" | grep -vE '#\s*(define|undef)\s+PULLBACK_|#undef I$'; then
  fail "These macros lack the prefix"
fi

echo "Installing needs no build step and no test library"
quietly cmake -S "$root" -B build -G Ninja -DBUILD_TESTING=OFF -DCMAKE_DISABLE_FIND_PACKAGE_{Catch2,nlohmann_json,benchmark}=ON
quietly cmake --install build --prefix installed
mv installed moved
if grep -rlF -e "$work" -e "$root/" moved; then fail "These installed files hold absolute paths"; fi
version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' build/CMakeCache.txt)

echo "find_package, after the installed tree has moved"
consume package -DCMAKE_PREFIX_PATH="$work/moved" -DWANTED_VERSION="$version"

echo "pullback_generate follows its sources, and a cross build takes the committed header"
generate by_package 6
sed -i 's/x \* x/x * x * x/' consumer/generator/slope.cpp
generate by_package 27
generate crossed 27 -DWAY=package -DCMAKE_PREFIX_PATH="$work/moved" -DCMAKE_SYSTEM_NAME="$(uname)"
[[ ! -e crossed/slope_generator ]] || fail "A cross build has built the generator"

if cmake by_package -DWANTED_VERSION=99 >log 2>&1; then fail "The package passes for version 99"; fi

echo "CPack's archive and .deb hold the installed tree"
quietly cpack --config build/CPackConfig.cmake -B packages
tar -xzf "packages/pullback-$version.tar.gz"
dpkg-deb --extract "packages/libpullback-dev_${version}_all.deb" deb
diff -r moved "pullback-$version"
diff -r moved deb/usr

echo "pkg-config, as C++23"
flags=$(PKG_CONFIG_PATH=$work/moved/share/pkgconfig pkg-config --cflags "pullback = $version")
compile_by_hand -std=c++2b $(sed -E 's/-I([^ ]*eigen3)/-isystem \1/' <<<"$flags")

echo "Plain -I include, without exceptions or RTTI"
eigen=$(pkg-config --cflags-only-I eigen3)
compile_by_hand -std=c++20 -fno-exceptions -fno-rtti -I "$root/include" ${eigen//-I/-isystem }

echo "add_subdirectory"
consume subdirectory -DFROM="$root"

echo "FetchContent, from a git URL"
mkdir repository
cp -r "$root"/{CMakeLists.txt,cmake,include} repository
git -C repository init --quiet --initial-branch main
git -C repository add .
git -C repository -c user.name=check -c user.email=check@localhost commit --quiet --message "Copy the working tree"
consume fetch -DFROM="file://$work/repository"
generate by_fetch 27
