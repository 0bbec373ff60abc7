// Where the entries of many small symmetric matrices go in the sparse matrix that is their sum.
//
// Terms come in groups of one form. Each variable of a group has a position in the matrix for every term. A pair of
// variables is an entry, and has a *cell* for every term: a number of the lower triangle that it adds to.
#pragma once

#include <cstdint>

#include "pullback/kernels/colouring.hpp"
#include "pullback/support/view.hpp"

namespace pullback::detail {

template <class Int>
class Assembly {
 public:
  Lists<Int> pattern;  // the rows of each column, in order, of both triangles

  // Variable `number` has these positions, which count from 1; 0 is a constant. It has an entry with variable
  // `number + k` if bit k of `partners` is set. Entries are numbered in that order.
  void note(std::size_t number, std::uint64_t partners, const View<Index, 1>& given) {
    if (number >= variables_.size()) variables_.resize(number + 1);
    Variable& own = variables_[number];
    const Index count = given.extent[0];
    if (valid_ && own.partners == partners && Index(own.positions.size()) == count) {
      Index differences = 0;
      for (Index t = 0; t < count; ++t) differences |= given(t) ^ (own.positions[std::size_t(t)] + 1);
      if (differences == 0) return;
    }
    valid_ = false, own.partners = partners;
    own.positions.resize(std::size_t(count));
    for (Index t = 0; t < count; ++t) own.positions[std::size_t(t)] = Int(given(t) - 1);
  }

  // After `note` on each of so many variables. Finds the cells again if anything has changed, and counts them.
  Index prepare(std::size_t variables, Index order, std::size_t most_bytes) {
    if (!valid_ || variables != variables_.size() || order != pattern.size()) {
      valid_ = false;
      variables_.resize(variables);
      auto size = std::size_t(order);
      for (const Variable& one : variables_) size += std::size_t(std::popcount(one.partners)) * one.positions.size();
      if (const std::size_t most = std::min<std::size_t>(INT_MAX / 2, most_bytes / 24); size > most)
        fail<LimitError>("sparse_hessian",
                         "the terms have more than %zu entries, which is the most that the workspace's limit and "
                         "32-bit indices allow",
                         most);
      find_cells(Int(order));
      valid_ = true;
    }
    return cell_count_;
  }

  // For each term. The last cell takes what belongs to constants.
  const Int* cells_of(Index entry) const { return cells_[Int(entry)].first; }

  // Mirror images read the same number, so the matrix is symmetric to the last bit.
  template <class T>
  void write(T* values, double* sums) const {
    for (std::size_t k = 0; k < twins_.size(); ++k) sums[twins_[k]] += 2 * sums[std::size_t(lower_count_) + k];
    for (std::size_t e = 0; e < sources_.size(); ++e) values[e] = T(sums[sources_[e]]);
  }

 private:
  struct Variable {
    std::vector<Int> positions;
    std::uint64_t partners = 0;
  };

  // Calls `visit(column, row, is_square)` for each term of each entry, and `end_entry()` after the last.
  void for_each_pair(const auto& visit, const auto& end_entry) const {
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      for (std::uint64_t rest = variables_[i].partners; rest != 0; rest &= rest - 1) {
        const std::size_t j = i + std::size_t(std::countr_zero(rest));
        const std::vector<Int>& a = variables_[i].positions;
        const std::vector<Int>& b = variables_[j].positions;
        for (std::size_t t = 0; t < a.size(); ++t) visit(std::min(a[t], b[t]), std::max(a[t], b[t]), i == j);
        end_entry();
      }
    }
  }

  Lists<Int> lower_triangle(Int order) const {
    Lists<Int> all = Lists<Int>::of(order, [&](const auto& add) {
      for_each_pair([&](Int column, Int row, bool) { column < 0 ? void() : add(column, row); }, [] {});
    });
    Lists<Int> lower;
    for (Int j = 0; j < order; lower.end_list(), ++j) {
      const auto first = all.items.begin() + all.start(j);
      const auto last = all.items.begin() + all.start(j + 1);
      std::sort(first, last);
      lower.items.insert(lower.items.end(), first, std::unique(first, last));
    }
    return lower;
  }

  void find_cells(Int order) {
    const Lists<Int> lower = lower_triangle(order);
    lower_count_ = Int(lower.items.size());
    cells_ = {}, twins_.clear();
    std::vector<Int> twin_cells(std::size_t(order), -1);
    const auto add_cell = [&](Int column, Int row, bool is_square) {
      if (column < 0) return cells_.items.push_back(-1);
      Int cell = Int(std::lower_bound(lower[column].first, lower[column].last, row) - lower.items.data());
      if (row == column && !is_square) {
        Int& twin = twin_cells[std::size_t(row)];
        if (twin < 0) twin = lower_count_ + Int(twins_.size()), twins_.push_back(cell);
        cell = twin;
      }
      cells_.items.push_back(cell);
    };
    for_each_pair(add_cell, [&] { cells_.end_list(); });
    cell_count_ = lower_count_ + Int(twins_.size()) + 1;
    std::replace(cells_.items.begin(), cells_.items.end(), Int(-1), Int(cell_count_ - 1));

    const auto mirrored = [&](bool gives_cells) {
      return Lists<Int>::of(order, [&](const auto& add) {
        for (Int j = 0; j < order; ++j) {
          for (Int e = lower.start(j); e < lower.start(j + 1); ++e) {
            const Int i = lower.items[std::size_t(e)];
            add(j, gives_cells ? e : i);
            if (i != j) add(i, gives_cells ? e : j);
          }
        }
      });
    };
    pattern = mirrored(false);
    sources_ = mirrored(true).items;
  }

  std::vector<Variable> variables_;
  Lists<Int> cells_;          // of each entry
  std::vector<Int> sources_;  // the cell of each stored number
  // Two variables of a term may be one, and their entry then counts twice on the diagonal. Such entries have cells of
  // their own after the triangle's, and these are the diagonal's cells that they belong to.
  std::vector<Int> twins_;
  Int lower_count_ = 0;
  Int cell_count_ = 0;
  bool valid_ = false;
};

}  // namespace pullback::detail
