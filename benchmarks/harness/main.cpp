// Checks and times the rows of one program, and prints each as a line of JSON for the driver.
//
// Usage: PROGRAM [--check] [ROW NAME...]. A time is the best of many short batches. Google Benchmark shuffles the
// batches of the two sides, so that a slow spell of the machine cannot fall on one side alone.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <map>

#include "harness/row.hpp"

namespace bench {
namespace {

constexpr double batch_seconds = 0.004;

// A slow call spans the machine's short spells by itself, and so needs fewer batches.
int batches_for(const Side& side) {
  const auto start = std::chrono::steady_clock::now();
  side.repeat(1);
  return std::chrono::steady_clock::now() - start > std::chrono::milliseconds(100) ? 4 : 30;
}

std::vector<Row>& rows() {
  static std::vector<Row> all;
  return all;
}

// Errors count against an array's largest element, since a sum in another order moves its small ones by as much.
bool agree(const Row& row, const Numbers& got, const Numbers& want) {
  const double tolerance = row.results == Results::equal ? 1e-9 : 1e-3;
  for (std::size_t array = 0; array < want.size(); ++array) {
    if (got[array].size() != want[array].size()) {
      std::fprintf(stderr, "%s: result %zu has changed its size\n", row.name.c_str(), array);
      return false;
    }
    double scale = 1e-280;
    for (const double element : want[array]) scale = std::max(scale, std::abs(element));
    for (std::size_t i = 0; i < want[array].size(); ++i) {
      if (std::abs(got[array][i] - want[array][i]) <= tolerance * scale) continue;
      std::fprintf(stderr, "%s (%s): element %zu of result %zu (0 is the value) is %.17g, expected %.17g\n",
                   row.name.c_str(), row.kind.c_str(), i, array, got[array][i], want[array][i]);
      return false;
    }
  }
  return true;
}

struct BestTimes : benchmark::BenchmarkReporter {
  std::map<std::string, double> nanoseconds;

  bool ReportContext(const Context&) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override {
    for (const Run& run : runs) {
      if (run.run_type != Run::RT_Iteration) continue;
      double& best = nanoseconds.try_emplace(run.run_name.function_name, HUGE_VAL).first->second;
      best = std::min(best, run.GetAdjustedRealTime());
    }
  }
};

void schedule(const char* name, const Side& side, int batches) {
  const auto batch = [&side](benchmark::State& state) {
    side.repeat(1);  // Takes the caches back from the other side.
    while (state.KeepRunningBatch(state.max_iterations)) side.repeat(state.max_iterations);
  };
  benchmark::RegisterBenchmark(name, batch)->MinTime(batch_seconds)->Repetitions(batches)->UseRealTime();
}

void time_and_print(const Row& row, const Trial& trial) {
  const int batches = batches_for(trial.measured);
  schedule("measured", trial.measured, batches);
  if (row.kind != "peer") schedule("reference", trial.reference, batches);
  BestTimes best;
  benchmark::RunSpecifiedBenchmarks(&best);
  benchmark::ClearRegisteredBenchmarks();
  std::printf(R"({"kind": "%s", "name": "%s", "time": %g, "reference": %g, "target": %g, "bytes": %zu})"
              "\n",
              row.kind.c_str(), row.name.c_str(), best.nanoseconds["measured"], best.nanoseconds["reference"],
              row.target, trial.workspace_bytes());
  std::fflush(stdout);
}

}  // namespace

void add(Row row) { rows().push_back(std::move(row)); }

}  // namespace bench

int main(int argc, char** argv) {
  const bool check_only = argc > 1 && argv[1] == std::string("--check");
  const std::vector<std::string> wanted(argv + 1 + check_only, argv + argc);

  char interleave[] = "--benchmark_enable_random_interleaving=true";
  char* options[] = {argv[0], interleave};
  int option_count = 2;
  benchmark::Initialize(&option_count, options);

  int status = 0;
  for (const bench::Row& row : bench::rows()) {
    if (!wanted.empty() && std::ranges::count(wanted, row.name) == 0) continue;
    const bench::Trial trial = row.prepare();
    if (row.results != bench::Results::different) {
      const bench::Numbers want = trial.reference.numbers();
      // Twice, because a warm workspace may take another path than a cold one.
      if (!bench::agree(row, trial.measured.numbers(), want) || !bench::agree(row, trial.measured.numbers(), want)) {
        status = 1;
        continue;
      }
    }
    if (!check_only) bench::time_and_print(row, trial);
  }
  return status;
}
