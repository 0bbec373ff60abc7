// Runs a function once for each path through its comparisons, and keeps the conditions and results of each.
#pragma once

#include <atomic>
#include <map>
#include <string>

#include "pullback/generate/simplify.hpp"

namespace pullback {

struct GenerateOptions {
  std::string name;
  int max_paths = 256;
  int max_operations = 200'000;  // in the header, over all paths
};

namespace detail {

// The numbers of each argument.
using Point = std::vector<std::vector<double>>;

// Steps are those of the simplified program.
struct Decision {
  int condition;
  bool outcome;
  bool operator==(const Decision&) const = default;
};
struct Path {
  std::vector<Decision> decisions;
  std::vector<Decision> checks;  // that the rules have added
  std::vector<int> results;
};

// A template, so that only a generator compiles it.
template <Handle V = Value>
class BasicTracer {
 public:
  explicit BasicTracer(const GenerateOptions& options)
      : options_(options), most_steps_(int(std::min(steps_per_operation * options.max_operations, 1LL << 28))) {
    if (options.max_paths < 1 || options.max_operations < 1)
      fail<Error>(generate_label, "max_paths and max_operations are at least 1");
    static std::atomic<unsigned> count = 0;
    serial_ = ++count, traced_.limit = most_steps_, outer_ = std::exchange(innermost, this);
  }
  BasicTracer(const BasicTracer&) = delete;
  BasicTracer& operator=(const BasicTracer&) = delete;
  ~BasicTracer() { innermost = outer_; }

  static BasicTracer& current() {
    if (innermost == nullptr) refuse_stale();
    return *innermost;
  }
  static bool is_running() { return innermost != nullptr; }
  [[noreturn]] static void refuse_stale() {
    fail<Error>(generate_label, "a Symbol is used outside the call of pb::generate that made it, or on another thread");
  }

  // Lives while a transform calls its function.
  struct Derivative {
    Derivative() { ++current().order_; }
    Derivative(const Derivative&) = delete;
    Derivative& operator=(const Derivative&) = delete;
    ~Derivative() { --innermost->order_; }
  };
  // How many times what is traced now will be differentiated.
  int order() const { return order_; }

  unsigned serial() const { return serial_; }
  int run_count() const { return runs_; }
  const GenerateOptions& options() const { return options_; }
  Builder* traced() { return &traced_; }
  Builder& code() { return simplifier_.code(); }
  // The example that the running path follows where it is free to.
  Point& point() { return point_; }
  void note_missing_slope(const char* reason) { reason_ = reason; }

  // Counts work, so that a long or endless function is refused early.
  void spend(std::int64_t steps = 1) {
    if ((work_ += steps) > 4 * std::int64_t(most_steps_) || traced_.full()) refuse_size();
  }
  [[noreturn]] void refuse_size() const {
    fail<LimitError>(generate_label,
                     "the function is too long for max_operations = %d; raise that, or generate one step of a loop",
                     options_.max_operations);
  }

  template <class Comparison>
  bool compare(V first, V second) {
    spend();
    const Values both = simplifier_({first, second});
    const V a = both[0];
    const V b = both[1];
    if (a.template is<MissingSlope>() || b.template is<MissingSlope>()) fail<NumericError>(generate_label, reason_);
    if (a.is_constant() && b.is_constant()) return Comparison::apply(a.number(), b.number());
    // Earlier outcomes on this pair may settle it. The bits are: less, equal, greater and unordered.
    const double low = a.id < b.id ? 0 : 1;
    const double nan = std::numeric_limits<double>::quiet_NaN();
    const int holds = int(Comparison::apply(low, 1 - low)) | int(Comparison::apply(low, low)) << 1 |
                      int(Comparison::apply(1 - low, low)) << 2 | int(Comparison::apply(nan, low)) << 3;
    int& possible = orders_.try_emplace(std::minmax(a.id, b.id), a == b ? 0b1010 : 0b1111).first->second;
    if ((possible & holds) == 0 || (possible & ~holds) == 0) return (possible & holds) != 0;
    const bool outcome = decide(map<Comparison>(a, b));
    possible &= outcome ? holds : ~holds;
    return outcome;
  }

  // `run` gives the results of one call, and `keep` gets each path that has them.
  void explore(const std::vector<Point>& examples, bool all_paths, const auto& run, const auto& keep) {
    explores_ = all_paths;
    bool some = false;
    const auto follow = [&](const Point& example) {
      point_ = example, path_ = {}, orders_ = {}, values_ = {}, is_evaluated_ = {}, ++runs_;
      const int start = traced_.size;
      if (finish(run(), start)) keep(std::move(path_)), some = true;
    };
    for (const Point& example : examples) follow(example);
    while (!pending_.empty()) {
      forced_ = std::move(pending_.back());
      pending_.pop_back();
      unless_it_throws([&] { follow(examples.front()); });
    }
    if (!some) fail<NumericError>(generate_label, reason_);
  }

 private:
  // Tracing makes several steps for each that survives, and tries a Jacobian in both directions.
  static constexpr long long steps_per_operation = 10;
  static inline thread_local BasicTracer* innermost = nullptr;

  // Away from the example, an exception is the function's own check, and only ends that path.
  static void unless_it_throws(const auto& follow) {
#ifdef __cpp_exceptions
    try {
      follow();
    } catch (const NumericError&) {
    } catch (const Error&) {
      throw;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (...) {
    }
#else
    follow();
#endif
  }

  bool decide(V condition) {
    const std::size_t depth = path_.decisions.size();
    if (depth < forced_.size()) {
      if (forced_[depth].condition != condition.id)
        fail<Error>(generate_label, "the function does not compute the same thing each time that it is called");
      return path_.decisions.emplace_back(forced_[depth]).outcome;
    }
    const bool outcome = at_example(condition) != 0;
    if (explores_) {
      if (++path_count_ > options_.max_paths)
        fail<LimitError>(generate_label,
                         "the comparisons make more than max_paths = %d paths; raise that, or write pb::paths_of to "
                         "have only the paths of some examples",
                         options_.max_paths);
      pending_.emplace_back(path_.decisions).push_back({condition.id, !outcome});
    }
    path_.decisions.push_back({condition.id, outcome});
    return outcome;
  }

  double at_example(V y) {
    values_.resize(std::size_t(code().size)), is_evaluated_.resize(values_.size());
    const auto visit = [this](int id) { return !std::exchange(is_evaluated_[std::size_t(id)], 1); };
    for (const int id : unvisited_steps(code(), {y.id}, visit)) {
      const V x = code()[id];
      const auto input = [&](int k) { return k < x.step().count ? values_[std::size_t(x.input(k).id)] : 0; };
      values_[std::size_t(id)] = x.is_constant() ? x.number()
                                 : x.template is<Input>()
                                     ? point_[Input::array(x)][Input::element(x)]
                                     : find_scalar_op<V>(x.step().op->id)->value(input(0), input(1), input(2));
    }
    return values_[std::size_t(y.id)];
  }

  // Whether the path has all its results. Its steps begin at `start`.
  bool finish(const Values& results, int start) {
    spend(results.size());
    Values failures;
    for (int id = start; id < traced_.size; ++id)
      if (traced_.has(id, trait::check)) failures.push(traced_[id]);
    for (const V failure : simplifier_(failures)) {
      if (failure.equals(1) || failure.template is<MissingSlope>()) return false;
      if (!failure.is_constant()) path_.checks.push_back({failure.id, false});
    }
    const Values copies = simplifier_(results);
    path_.results = ids_of(copies);
    return std::none_of(copies.begin(), copies.end(), [](V y) { return y.template is<MissingSlope>(); });
  }

  GenerateOptions options_;
  int most_steps_;
  std::int64_t work_ = 0;
  int order_ = 0;
  unsigned serial_ = 0;
  BasicTracer* outer_ = nullptr;
  Builder traced_;
  Simplifier<V> simplifier_{&traced_};
  const char* reason_ = "the function has no result on any path that was followed";

  bool explores_ = false;
  int runs_ = 0;
  int path_count_ = 1;
  std::vector<std::vector<Decision>> pending_;  // the starts of paths still to follow

  // Of the running path.
  std::vector<Decision> forced_;
  Path path_;
  Point point_;
  std::map<std::pair<int, int>, int> orders_;
  std::vector<double> values_;
  std::vector<char> is_evaluated_;
};
using Tracer = BasicTracer<>;

}  // namespace detail
}  // namespace pullback
