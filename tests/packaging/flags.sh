#!/usr/bin/env bash
# Usage: flags.sh COMPILER. Each flag that loosens floating point must be refused in one sentence, and no other.
set -uo pipefail
header=$(dirname "$0")/../../include/pullback/support/strict_math.hpp
compile() { "$compiler" -std=c++20 -O2 "$@" -c -x c++ -include "$header" /dev/null -o /dev/null 2>&1; }
compiler=$1
failed=0

refused=(-ffast-math -Ofast -funsafe-math-optimizations -ffinite-math-only -freciprocal-math -fno-signed-zeros
  "-fassociative-math -fno-signed-zeros -fno-trapping-math")
if [[ $("$compiler" --version) == *clang* ]]; then refused+=(-fno-honor-nans -fno-honor-infinities)
else refused+=(-fcx-limited-range -fsingle-precision-constant); fi
for flags in "${refused[@]}"; do
  [[ $(compile $flags) == *"pullback: -f"* ]] || { echo "$flags is not refused" && failed=1; }
done
for flags in -O0 -O3 -fno-math-errno -fno-trapping-math -ffp-contract=fast "-ffast-math -fno-fast-math"; do
  compile $flags || { echo "$flags is refused" && failed=1; }
done
exit $failed
