#!/usr/bin/env bash
# What ./dev promises about compilers, installing and the example's input.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export PULLBACK_BUILD=$work/build PULLBACK_INSTALL_MISSING=no
unset CXX

fail() { cat log; echo "$*" >&2; exit 1; }
# refuses WORDS COMMAND...
refuses() { ! "${@:2}" >log 2>&1 && grep -qF -- "$1" log || fail "Expected a refusal with '$1': ${*:2}"; }
in_dev() { bash -c 'set -euo pipefail; root=$0; source "$root/cmake/commands.sh"; eval "$1"' "$root" "$1"; }

echo "A compiler that does not exist is an error, and an old standard gets one sentence"
CXX=no-such-compiler refuses "CXX names no-such-compiler" "$root/dev" example
refuses "pullback needs C++20" c++ -std=c++17 -I "$root/include" -x c++ -fsyntax-only "$root/include/pullback/pullback.hpp"
[[ $(grep -c error log) == 1 ]] || fail "There is more than one error"

echo "A changed CXX takes effect, also behind a launcher"
CXX=c++ in_dev "configure switch -DBUILD_TESTING=OFF"
CXX="env clang++-19" in_dev "configure switch -DBUILD_TESTING=OFF"
grep -q 'CMAKE_CXX_COMPILER:.*clang++-19' build/switch/CMakeCache.txt || fail "The compiler has not changed"
grep -q 'CMAKE_CXX_COMPILER_LAUNCHER:.*=env' build/switch/CMakeCache.txt || fail "The launcher is lost"

echo "One unavailable package does not block the rest, and installing can be turned off"
mkdir bin
printf '#!/bin/sh\nshift\ncase " $* " in *" gone "*) exit 1 ;; esac\ntouch "%s/$1"\n' "$work" >bin/brew
chmod +x bin/brew
ln -s "$(command -v touch)" bin
wants="known_requirements='a $work/a - - gone
b $work/b - - b
c $work/c - - -'; PATH=$work/bin; require a b c"
refuses "Please install b" in_dev "$wants"
[[ ! -e b ]] || fail "It has installed with installing off"
PULLBACK_INSTALL_MISSING=yes refuses "Please install a" in_dev "$wants"
[[ -e b ]] || fail "It has not installed what it could"

echo "The example fits the file that it is given, as spreadsheets save it"
printf 'x,y\n-1,0\n1,1\n' >clean.csv
printf '\xef\xbb\xbf"x, in cm","y"\r\n"-1",0,\r\n,\r\n\r\n1,"1"' >saved.csv
"$root/dev" example clean.csv >clean 2>log || fail "The example fails"
example=build/example/logistic_example
# The loss is 2 log(1 + e^-w) + w^2 / 2, which is least where w (1 + e^w) = 2.
grep -q "loss 1.0509141" clean || fail "The loss is wrong: $(cat clean)"
$example saved.csv | cmp - clean
printf 'x;y\n-1;0\n1;1\n' >semicolons.csv
printf 'x,y\n-1,0\nn/a,1\n' >missing.csv
refuses semicolons $example semicolons.csv
refuses 'data row 2 has "n/a" for x' $example missing.csv
refuses "cannot be read" $example absent.csv
