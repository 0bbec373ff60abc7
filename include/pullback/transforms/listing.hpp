// A planned program as plain data for run time, and its two printed forms.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "pullback/passes/plan.hpp"
#include "pullback/program/leaves.hpp"
#include "pullback/scopes/obstacle.hpp"

namespace pullback::detail {

// A step without its op, whose hooks would otherwise be compiled into the executable.
struct Entry {
  const char* name;
  Step step;
  Placement place;
};

struct Listing {
  const Entry* entries;
  const int* operands;  // with aliases resolved
  const Action* actions;
  const int* order;
  int size;
  int outputs;
  bool frozen;
};

template <class Source>
struct ListingOf {
  Entry entries[unsigned(Source::program.size)]{};
  int operands[unsigned(Source::program.operand_count + 1)]{};

  constexpr ListingOf() {
    for (int id = 0; id < Source::program.size; ++id) {
      entries[id] = {Source::program.steps[id].op->name, Source::program.steps[id], Source::plan.places[id]};
      entries[id].step.op = nullptr;
    }
    for (int k = 0; k < Source::program.operand_count; ++k)
      operands[k] = Source::plan.places[Source::program.operands[k]].leader;
  }
};

// A template only so that it is compiled where it is used.
template <class String = std::string>
class Printer {
 public:
  explicit Printer(const Listing& listing) : listing_(listing), names_(std::size_t(listing.size)) {}

  String text() {
    walk();
    return out_;
  }

  String graphviz() {
    drawing_ = true;
    out_ = "digraph program {\n  node [shape=box, fontname=monospace];\n";
    walk();
    return out_ + edges_ + "}\n";
  }

 private:
  const Step& step(int id) const { return listing_.entries[id].step; }
  const Placement& place(int id) const { return listing_.entries[id].place; }
  int operand(int id, int k) const { return listing_.operands[step(id).first + k]; }
  bool is_leaf(int id) const { return step(id).has(kind::given) && step(id).count == 0; }
  static String number(long long n) { return std::to_string(n); }

  // Steps are numbered as they are first printed. A constant stands for itself.
  const String& name_of(int id) {
    String& name = names_[std::size_t(id)];
    if (!name.empty()) return name;
    if (step(id).has(kind::constant)) {
      char digits[32];
      std::snprintf(digits, sizeof digits, "%.9g", std::bit_cast<double>(step(id).attribute));
      return name = is_differentiable(step(id).type) ? digits : number(step(id).attribute);
    }
    return name = is_extent(id) ? "n" + number(extents_++) : "%" + number(values_++);
  }
  bool is_extent(int id) const { return is_leaf(id) && String(listing_.entries[id].name) == Extent::name; }

  String operands_of(int id, int first, int last) {
    String all;
    for (int k = first; k < last; ++k) {
      const int x = operand(id, k);
      if (step(x).has(kind::opener)) continue;
      all += (all.empty() ? "" : ", ") + name_of(x);
      if (k < step(id).count && !step(x).has(kind::constant) && !is_extent(x))
        edges_ += "  s" + number(x) + " -> s" + number(id) + ";\n";
    }
    return all;
  }
  String shape_of(int id) {
    return step(id).rank == 0 ? "" : "[" + operands_of(id, step(id).count, step(id).count + step(id).rank) + "]";
  }

  void line(int id, const String& words) {
    out_ += String(2 * depth_, ' ');
    if (!drawing_) out_ += words + "\n";
    else
      out_ += "  s" + number(id) + " [label=\"" + words + "\"" + (step(id).derived ? ", color=blue" : "") +
              (step(id).has(trait::data_dependent) ? ", style=bold" : "") + "];\n";
  }
  void begin(const String& title, const char* style) {
    out_ += String(2 * depth_++, ' ');
    if (!drawing_) out_ += title + ":\n";
    else out_ += "  subgraph cluster_" + number(clusters_++) + " { label=\"" + title + "\"; style=" + style + ";\n";
  }
  void end() {
    --depth_;
    if (drawing_) out_ += String(2 * depth_, ' ') + "  }\n";
  }

  void print(int id, bool in_loop = false) {
    const Step& own = step(id);
    if (own.has(kind::constant) || is_extent(id)) return;
    String words = name_of(id);
    if (own.type != Type::none) words += String(": ") + detail::name_of(own.type) + shape_of(id);
    words += String(" = ") + listing_.entries[id].name;
    if (is_leaf(id)) words += String(listing_.entries[id].name) == Argument::name ? " " + number(own.attribute) : "";
    else if (own.attribute != 0) words += "<" + number(own.attribute) + ">";
    if (!is_leaf(id)) words += "(" + operands_of(id, 0, own.count) + ")";
    if (own.has(trait::data_dependent)) words += " [dynamic]";
    if (in_loop && own.rank > 0 && place(id).stored) words += " [stored]";
    if (own.derived) words += String("  // derivative of ") + own.label;
    line(id, words);
  }

  // The steps that no action computes, because their scope, their closer or the caller fills them.
  void print_given(const auto& belongs) {
    for (int id = 1; id < listing_.size; ++id)
      if (place(id).live && step(id).has(kind::given) && belongs(id)) print(id);
  }

  void print_scope(int scope) {
    print_given([&](int id) { return step(id).scope == scope && !step(id).has(kind::result | kind::back_edge); });
    for (int a = 0; a < place(scope).action_count; ++a) {
      const Action action = listing_.actions[place(scope).first_action + a];
      const int* members = listing_.order + action.first;
      const int id = members[0];
      const bool fused = action.sort == Action::loop;
      if (fused) begin("fused loop over " + shape_of(step(id).has(kind::sink) ? operand(id, 0) : id), "dashed");
      for (int k = 0; k < action.count; ++k) print(members[k], fused);
      if (fused) end();
      for (int k = 0; k < step(id).count && step(id).has(kind::closer); ++k) {
        const int inner = operand(id, k);
        if (!step(inner).has(kind::opener)) continue;
        const String bounds = operands_of(inner, 0, step(inner).count);
        if (drawing_) line(inner, listing_.entries[inner].name);
        begin(listing_.entries[inner].name + (bounds.empty() ? "" : "(" + bounds + ")") + " of " + name_of(id),
              "solid");
        print_scope(inner);
        end();
      }
      if (step(id).has(kind::closer | trait::multiple))
        print_given([&](int y) { return step(y).has(kind::result) && operand(y, 0) == id; });
    }
    print_given([&](int id) { return step(id).scope == scope && step(id).has(kind::back_edge); });
  }

  void walk() {
    const String title = listing_.frozen ? "frozen: traced once, at compile time"
                                         : "replayed: traced at each call, for its literals and captures";
    out_ += drawing_ ? "  label=\"" + title + "\";\n" : "// " + title + "\n";
    for (int id = 1; id < listing_.size && !drawing_; ++id) {
      if (String(listing_.entries[id].name) != StaysScalar::name) continue;
      const String note =
          String("// a map stays scalar: ") + step(id).label + " " + words_for(Obstacle(step(id).attribute)) + "\n";
      if (out_.find(note) == String::npos) out_ += note;
    }
    print_scope(0);
    // A small array goes from registers straight to the caller, so no action makes it.
    for (int k = 0; k < step(listing_.outputs).count; ++k)
      if (const int y = operand(listing_.outputs, k); !place(y).live && names_[std::size_t(y)].empty()) print(y);
    line(listing_.outputs, "return " + operands_of(listing_.outputs, 0, step(listing_.outputs).count));
  }

  Listing listing_;
  std::vector<String> names_;
  String out_;
  String edges_;
  bool drawing_ = false;
  std::size_t depth_ = 0;
  int values_ = 0;
  int extents_ = 0;
  int clusters_ = 0;
};

}  // namespace pullback::detail
