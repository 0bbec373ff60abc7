// Needs: openmp
#include "linalg/derivatives.hpp"

TEST_CASE("Threads share a batch, change no bit, and report the first bad matrix", "[linalg][threads]") {
  const auto f = pb::grad<0, 1>([](auto a, auto b) { return pb::solve(a, b).sum() + pb::det(a).sum(); });
  for (const auto& [count, n] : {std::pair(12'345, 4), std::pair(61, 24)}) {
    auto a = seeded(pb::Tensor<double, 3>(count, n, n), 1);
    const auto b = seeded(pb::Tensor<double, 3>(count, n, 5), 2);
    pb::Workspace work;
    work.threads = 3;
    pb::Tensor<double, 3> da;
    pb::Tensor<double, 3> db;
    f.into(work, da, db)(a, b);
    const auto [serial_da, serial_db] = f(a, b);
    CHECK(std::equal(da.begin(), da.end(), serial_da.begin(), serial_da.end()));
    CHECK(std::equal(db.begin(), db.end(), serial_db.begin(), serial_db.end()));

    for (int j = 0; j < n; ++j) a(count / 2, 1, j) = a(count - 1, 1, j) = 0;
    CHECK_THROWS_WITH(f.into(work, da, db)(a, b), ContainsSubstring("[" + std::to_string(count / 2) + "] is singular"));
  }
}
