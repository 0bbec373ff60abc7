// Finds a sparse matrix's pattern from few products with it, and groups its columns so that few more give its values.
//
// Columns that share no row have one colour and go into one product (Curtis, Powell and Reid, 1974). The pattern is
// found the same way, from coarse to fine: blocks of columns are coloured, and each round splits every block in four.
#pragma once

#include <algorithm>
#include <bit>
#include <climits>
#include <vector>

#include "pullback/support/error.hpp"
#include "pullback/support/type.hpp"

namespace pullback::detail {

// Lists of integers, end to end, as the columns of a compressed matrix are. `Int` delays compiling until use.
template <class Int>
struct Lists {
  std::vector<Int> starts{0};
  std::vector<Int> items;

  struct Range {
    const Int* first;
    const Int* last;
    const Int* begin() const { return first; }
    const Int* end() const { return last; }
  };
  Int size() const { return Int(starts.size()) - 1; }
  Int start(Int k) const { return starts[std::size_t(k)]; }
  Range operator[](Int k) const { return {items.data() + start(k), items.data() + start(k + 1)}; }
  bool holds(Int k, Int item) const { return std::binary_search((*this)[k].first, (*this)[k].last, item); }
  void end_list() { starts.push_back(Int(items.size())); }

  // `count` lists. `each(add)` calls `add(list, item)` for every item, and does the same when called again.
  static Lists of(Int count, const auto& each) {
    Lists all;
    all.starts.assign(std::size_t(count) + 1, 0);
    each([&](Int list, Int /*item*/) { ++all.starts[std::size_t(list) + 1]; });
    for (std::size_t k = 0; k < std::size_t(count); ++k) all.starts[k + 1] += all.starts[k];
    all.items.resize(std::size_t(all.starts.back()));
    std::vector<Int> next = all.starts;
    each([&](Int list, Int item) { all.items[std::size_t(next[std::size_t(list)]++)] = item; });
    return all;
  }
};

// The columns of each colour, chosen greedily. A round hands out 64 colours, so a row's used ones fit in a word.
template <class Int>
Lists<Int> colour_columns(const Lists<Int>& columns, Int rows) {
  std::vector<Int> colours(std::size_t(columns.size()), -1);
  std::vector<Delayed<std::uint64_t, Int>> used;
  Int count = 0;
  for (Int first = 0; first == count; first += 64) {
    used.assign(std::size_t(rows), 0);
    for (Int j = 0; j < columns.size(); ++j) {
      Int& colour = colours[std::size_t(j)];
      if (colour >= 0 || columns.start(j) == columns.start(j + 1)) continue;
      std::uint64_t taken = 0;
      for (const Int i : columns[j]) taken |= used[std::size_t(i)];
      const int free = std::countr_one(taken);
      if (free == 64) continue;
      for (const Int i : columns[j]) used[std::size_t(i)] |= std::uint64_t(1) << free;
      colour = first + free;
      count = std::max(count, colour + 1);
    }
  }
  return Lists<Int>::of(count, [&](const auto& add) {
    for (Int j = 0; j < columns.size(); ++j)
      if (colours[std::size_t(j)] >= 0) add(colours[std::size_t(j)], j);
  });
}

template <class Int>
class Colouring {
 public:
  Lists<Int> pattern;        // the rows of each column, in order
  Lists<Int> seeds;          // the columns of each colour
  Lists<Int> targets;        // the entries that each colour's product gives
  std::vector<Int> sources;  // for each of those, the row of the product that holds it
  // The long rows of a matrix that is not symmetric have no colours. Each is a product of its own, from the left.
  std::vector<Int> long_rows;
  Lists<Int> long_row_columns;
  std::vector<Int> long_row_targets;

  // Shows which rows depend on some columns: those are NaN in `seed`, and the rows then are NaN in what `run` returns.
  struct Probe {
    double* seed;
    const double* (*run)(void* state);
    void* state;
    // If it is there, this returns NaN for the columns that one row depends on.
    const double* (*run_back)(void* state, Index row) = nullptr;
  };

  Colouring() = default;
  Colouring(Index rows, Index cols, bool symmetric, const Probe& probe, std::size_t most_bytes, const char* op)
      : rows_(Int(rows)), cols_(Int(cols)), most_entries_(std::min<std::size_t>(INT_MAX, most_bytes / 24)), op_(op) {
    check_size(std::size_t(std::max(rows, cols)));
    is_hub_.assign(std::size_t(rows), 0);
    Index width = 1;
    while (width < cols) width *= 4;
    for (Int i = 0; i < rows_ && cols > 0; ++i) pattern.items.push_back(i);
    if (cols > 0) pattern.end_list();
    // A single column is probed too, since a row may not depend on it.
    for (width = std::max<Index>(width / 4, 1); width > 0; width /= 4) {
      refine(width, probe);
      if (symmetric || probe.run_back != nullptr) set_hubs_aside();
    }
    if (symmetric) colour_symmetric(probe);
    else seeds = colour_columns(pattern, rows_);
    if (!symmetric) add_long_rows(probe);
    route(symmetric);
  }

 private:
  void check_size(std::size_t entries) const {
    if (entries > most_entries_)
      fail<LimitError>(
          op_,
          "the matrix has more than %zu entries, which is the most that the workspace's limit and 32-bit indices allow",
          most_entries_);
  }
  bool is_hub(Int k) const { return is_hub_[std::size_t(k)] != 0; }

  // From blocks of four times `width` columns to blocks of `width`.
  void refine(Index width, const Probe& probe) {
    const Lists<Int> groups = colour_columns(pattern, rows_);
    std::vector<Delayed<std::uint8_t, Int>> quarters(pattern.items.size());
    std::size_t found = 0;
    for (Int colour = 0; colour < groups.size(); ++colour) {
      for (int quarter = 0; quarter < 4 && quarter * width < cols_; ++quarter) {
        const auto set_seeds = [&](double value) {
          for (const Int block : groups[colour]) {
            const Index first = (4 * Index(block) + quarter) * width;
            for (Index j = first; j < first + width && j < cols_; ++j) probe.seed[j] = value;
          }
        };
        set_seeds(__builtin_nan(""));
        const double* reached = probe.run(probe.state);
        set_seeds(0);
        for (const Int block : groups[colour])
          for (auto e = std::size_t(pattern.start(block)); e < std::size_t(pattern.start(block + 1)); ++e)
            if (__builtin_isnan(reached[pattern.items[e]])) quarters[e] |= std::uint8_t(1 << quarter), ++found;
        check_size(found);
      }
    }
    Lists<Int> finer;
    finer.items.reserve(found);
    for (Int block = 0; block * width < cols_; ++block) {
      for (auto e = std::size_t(pattern.start(block / 4)); e < std::size_t(pattern.start(block / 4 + 1)); ++e)
        if ((quarters[e] >> block % 4 & 1) != 0) finer.items.push_back(pattern.items[e]);
      finer.end_list();
    }
    pattern = std::move(finer);
  }

  // A row of length k needs k colours, but one product gives it: from the left, or with its own column. So the longest
  // rows become hubs, which the pattern leaves out until the end, if that at least halves the colours.
  void set_hubs_aside() {
    std::vector<Int> lengths(std::size_t(rows_), 0);
    for (const Int i : pattern.items) ++lengths[std::size_t(i)];
    const Int longest = rows_ == 0 ? 0 : *std::max_element(lengths.begin(), lengths.end());
    std::vector<Int> rows_of_length(std::size_t(longest) + 1, 0);
    for (const Int length : lengths) ++rows_of_length[std::size_t(length)];
    Int kept = longest;
    for (Int length = longest, hubs = 0, best = longest / 2; length >= 0; hubs += rows_of_length[std::size_t(length--)])
      if (hubs + length < best) best = hubs + length, kept = length;
    if (kept == longest) return;
    for (std::size_t i = 0; i < lengths.size(); ++i)
      if (lengths[i] > kept) is_hub_[i] = 1;
    pattern = Lists<Int>::of(pattern.size(), [&](const auto& add) {
      for (Int j = 0; j < pattern.size(); ++j)
        for (const Int i : pattern[j])
          if (!is_hub(i)) add(j, i);
    });
  }

  void colour_symmetric(const Probe& probe) {
    // An entry whose mirror image is zero by structure is zero too.
    const Lists<Int> light = Lists<Int>::of(cols_, [&](const auto& add) {
      for (Int j = 0; j < cols_; ++j)
        for (const Int i : pattern[j])
          if (!is_hub(j) && pattern.holds(i, j)) add(j, i);
    });
    seeds = colour_columns(light, rows_);
    Lists<Int> hub_columns;
    for (Int j = 0; j < cols_; hub_columns.end_list(), ++j) {
      if (!is_hub(j)) continue;
      seeds.items.push_back(j), seeds.end_list();
      probe.seed[j] = __builtin_nan("");
      const double* reached = probe.run(probe.state);
      probe.seed[j] = 0;
      for (Int i = 0; i < rows_; ++i)
        if (__builtin_isnan(reached[i]) && (i >= j || !is_hub(i))) hub_columns.items.push_back(i);
      check_size(light.items.size() + 2 * hub_columns.items.size());
    }
    pattern = Lists<Int>::of(cols_, [&](const auto& add) {
      for (Int j = 0; j < cols_; ++j) {
        for (const Int i : light[j]) add(j, i);
        for (const Int i : hub_columns[j]) {
          add(j, i);
          if (i != j) add(i, j);
        }
      }
    });
    sort_columns();
  }

  void add_long_rows(const Probe& probe) {
    for (Int i = 0; i < rows_; ++i) {
      if (!is_hub(i)) continue;
      const double* reached = probe.run_back(probe.state, i);
      for (Int j = 0; j < cols_; ++j)
        if (__builtin_isnan(reached[j])) long_row_columns.items.push_back(j);
      check_size(pattern.items.size() + long_row_columns.items.size());
      long_rows.push_back(i), long_row_columns.end_list();
    }
    if (long_rows.empty()) return;
    pattern = Lists<Int>::of(cols_, [&](const auto& add) {
      for (Int j = 0; j < cols_; ++j)
        for (const Int i : pattern[j]) add(j, i);
      for (Int k = 0; k < long_row_columns.size(); ++k)
        for (const Int j : long_row_columns[k]) add(j, long_rows[std::size_t(k)]);
    });
    sort_columns();
    for (Int k = 0; k < long_row_columns.size(); ++k) {
      for (const Int j : long_row_columns[k]) {
        const Int* entry = std::lower_bound(pattern[j].first, pattern[j].last, long_rows[std::size_t(k)]);
        long_row_targets.push_back(Int(entry - pattern.items.data()));
      }
    }
  }

  void sort_columns() {
    for (Int j = 0; j < cols_; ++j)
      std::sort(pattern.items.begin() + pattern.start(j), pattern.items.begin() + pattern.start(j + 1));
  }

  // Mirror images read the same number, so a Hessian is symmetric to the last bit.
  void route(bool symmetric) {
    std::vector<Int> colours(std::size_t(cols_), 0);
    for (Int colour = 0; colour < seeds.size(); ++colour)
      for (const Int j : seeds[colour]) colours[std::size_t(j)] = colour;
    const auto by_colour = [&](bool gives_rows) {
      return Lists<Int>::of(seeds.size(), [&](const auto& add) {
        for (Int j = 0; j < cols_; ++j) {
          for (Int e = pattern.start(j); e < pattern.start(j + 1); ++e) {
            const Int i = pattern.items[std::size_t(e)];
            if (!symmetric && is_hub(i)) continue;
            const bool mirrored = symmetric && (is_hub(i) == is_hub(j) ? i < j : is_hub(i));
            add(colours[std::size_t(mirrored ? i : j)], !gives_rows ? e : mirrored ? j : i);
          }
        }
      });
    };
    targets = by_colour(false);
    sources = by_colour(true).items;
  }

  Int rows_ = 0;
  Int cols_ = 0;
  std::size_t most_entries_ = 0;
  const char* op_ = "";
  std::vector<Delayed<std::uint8_t, Int>> is_hub_;
};

}  // namespace pullback::detail
