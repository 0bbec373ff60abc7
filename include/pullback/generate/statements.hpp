// Turns a tree of conditions into C++ statements. A value is computed on the first line that needs it, and results are
// stored last, so a failure writes nothing and a result may lie over an argument.
#pragma once

#include <charconv>
#include <set>

#include "pullback/generate/decision_tree.hpp"

namespace pullback::detail {

struct CodeLine {
  enum Kind : std::uint8_t { value, guard, store, fork, otherwise, success };
  static constexpr char read_mark = '@';

  Kind kind;
  std::string text;                // Each mark in it stands for the next of `reads`.
  std::vector<std::size_t> reads;  // the lines that give those values
};

// The shortest C++ expression that gives exactly x.
inline std::string literal(double x) {
  if (!std::isfinite(x)) return x != x ? "NAN" : x > 0 ? "HUGE_VAL" : "-HUGE_VAL";
  char digits[32];
  const std::string text(digits, std::to_chars(digits, digits + sizeof digits, x).ptr);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

template <Handle V = Value>
class Statements {
 public:
  std::vector<CodeLine> lines;
  bool forks = false;

  // The results fill arrays of `sizes`. `functions` gets the name and a step of each op that is called as one.
  Statements(BasicTracer<V>& tracer, DecisionTree tree, const std::vector<Index>& sizes, int& operations,
             std::map<std::string, int>& functions)
      : tracer_(tracer),
        code_(tracer.code()),
        tree_(std::move(tree)),
        sizes_(sizes),
        operations_(operations),
        functions_(functions),
        line_of_(std::size_t(code_.size), absent) {
    add_from(tree_.merge_equal_branches());
  }

 private:
  static constexpr auto absent = std::size_t(-1);

  void add_from(std::size_t at) {
    const std::size_t known = defined_.size();
    while (tree_[at].condition != 0) {
      const auto& [condition, next, results] = tree_[at];
      define({condition}, false);
      if (next[0] == 0 || next[1] == 0) {
        add(CodeLine::guard, next[0] == 0 ? "!all($0)" : "any($0)", {code_[condition]});
      } else {
        forks = true;
        add(CodeLine::fork, "all($0)", {code_[condition]});
        add_from(next[1]);
        add(CodeLine::otherwise, "lanes<T> > 1 && any($0)", {code_[condition]});
      }
      at = next[next[0] == 0];
    }
    define(tree_[at].results, true);
    const int* result = tree_[at].results.data();
    for (std::size_t k = 0; k < sizes_.size(); ++k)
      for (Index i = 0; i < sizes_[k]; ++i)
        add(CodeLine::store, "out" + std::to_string(k) + "[" + std::to_string(i) + "] = $0", {code_[*result++]});
    add(CodeLine::success, "", {});
    for (; defined_.size() > known; defined_.pop_back()) line_of_[defined_.back()] = absent;
  }

  // Truth values are spelt out where they are read, so that all that has a line is of one type.
  void define(const std::vector<int>& roots, bool copies_inputs) {
    std::set<int> seen;
    const auto visit = [&](int id) { return line_of_[std::size_t(id)] == absent && seen.insert(id).second; };
    for (const int id : unvisited_steps(code_, roots, visit))
      if (code_.steps[id].count > 0 && code_.steps[id].type != Type::boolean) give_line(code_[id]);
    for (const int id : roots)
      if (copies_inputs && code_[id].template is<Input>() && line_of_[std::size_t(id)] == absent) give_line(code_[id]);
  }

  void give_line(V y) {
    add(CodeLine::value, "", {});
    spell(y);
    line_of_[std::size_t(y.id)] = lines.size() - 1, defined_.push_back(std::size_t(y.id));
  }

  void add(CodeLine::Kind kind, const std::string& pattern, const Values& operands) {
    if (++operations_ > tracer_.options().max_operations) tracer_.refuse_size();
    lines.push_back({kind, {}, {}});
    fill(pattern, operands, false);
  }

  // These append to the last line.
  void spell(V y) {
    if (y.template is<Input>())
      return void(lines.back().text +=
                  "in" + std::to_string(Input::array(y)) + "[" + std::to_string(Input::element(y)) + "]");
    const bool is_arithmetic =
        y.template is<Mul>() || y.template is<Add>() || y.template is<Sub>() || y.template is<Div>();
    if (const char* expression = find_scalar_op<V>(y.step().op->id)->expression)
      return fill(expression, y.inputs(), is_arithmetic);
    const std::string name = std::string(y.step().op->name) + "_";  // The underscore keeps macros away.
    functions_.try_emplace(name, y.id);
    fill(name + std::string("($0, $1, $2").substr(0, std::size_t(4 * y.step().count - 1)) + ")", y.inputs(), false);
  }

  void fill(const std::string& pattern, const Values& operands, bool takes_scalars) {
    for (std::size_t k = 0; k < pattern.size(); ++k) {
      CodeLine& line = lines.back();
      if (pattern[k] != '$') {
        line.text += pattern[k];
        continue;
      }
      const V x = operands[pattern[++k] - '0'];
      if (x.is_constant()) line.text += (takes_scalars ? "Real<T>(" : "constant<T>(") + literal(x.number()) + ")";
      else if (const std::size_t at = line_of_[std::size_t(x.id)]; at != absent)
        line.text += CodeLine::read_mark, line.reads.push_back(at);
      else if (x.type() != Type::boolean || (k > 1 && pattern[k - 2] == '(')) spell(x);
      else line.text += '(', spell(x), line.text += ')';
    }
  }

  BasicTracer<V>& tracer_;
  Builder& code_;
  DecisionTree tree_;
  const std::vector<Index>& sizes_;
  int& operations_;
  std::map<std::string, int>& functions_;
  std::vector<std::size_t> line_of_;  // for each step, on the way that leads here
  std::vector<std::size_t> defined_;
};

}  // namespace pullback::detail
