// Writes statements as functions, and functions as a header.
//
// Compilers take quadratic time over long straight code. So a long function becomes parts that are never inlined, and
// values that cross from one to another take turns in an array on the stack.
#pragma once

#include <queue>
#include <string_view>

#include "pullback/generate/statements.hpp"

namespace pullback::detail {

inline constexpr std::size_t most_lines_unsplit = 2000;
inline constexpr std::size_t most_lines_in_part = 1000;

inline bool is_identifier(std::string_view name) {
  constexpr std::string_view keywords =
      " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class "
      "co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype "
      "default delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline "
      "int "
      "long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register "
      "reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch template "
      "this "
      "thread_local throw true try typedef typeid typename union unsigned using virtual void volatile wchar_t while "
      "xor "
      "xor_eq ";
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const auto fits = [&](char c) { return is_digit(c) || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  return !name.empty() && !is_digit(name[0]) && std::all_of(name.begin(), name.end(), fits) &&
         keywords.find(' ' + std::string(name) + ' ') == std::string_view::npos;
}

// `item(k)` for k below `count`, with commas between.
std::string listed(std::size_t count, const auto& item) {
  std::string all;
  for (std::size_t k = 0; k < count; ++k) all += (k > 0 ? ", " : "") + item(k);
  return all;
}

// The sizes of a generated function's arrays.
struct ArraySizes {
  std::vector<Index> in, out;

  std::string list(const char* in_prefix, const char* out_prefix) const {
    return listed(in.size() + out.size(), [&](std::size_t k) {
      return k < in.size() ? in_prefix + ("in" + std::to_string(k))
                           : out_prefix + ("out" + std::to_string(k - in.size()));
    });
  }
  std::string arguments() const { return list("", ""); }
  std::string parameters() const { return list("[[maybe_unused]] const T* ", "[[maybe_unused]] T* "); }
};

// One function's lines, as the text of that function and of its parts.
class FunctionText {
 public:
  FunctionText(const std::vector<CodeLine>& lines, const std::string& name, const ArraySizes& arrays)
      : lines_(lines),
        part_(lines.size()),
        slot_(lines.size(), none),
        is_read_nearby_(lines.size()),
        is_split_(lines.size() > most_lines_unsplit) {
    if (is_split_) split();
    std::string body = is_split_ ? "  T w[" + std::to_string(std::max<std::size_t>(slot_count_, 1)) + "];\n" : "";
    std::string indent = "  ";
    for (std::size_t at = 0; at < lines.size(); ++at) {
      if (lines[at].kind == CodeLine::otherwise) indent.resize(indent.size() - 2), body += indent + "}\n";
      if (is_split_ && is_in_part(at)) {
        const std::string part = name + "_part" + std::to_string(part_[at]);
        text_ += "template <class T>\nPULLBACK_GENERATED_PART bool " + part + "(" + arrays.parameters() +
                 ", [[maybe_unused]] T* w) {\n  " + statement(at);
        while (part_[at + 1] == part_[at]) text_ += "  " + statement(++at);
        text_ += "  return true;\n}\n\n";
        body += indent + "if (!" + part + "(" + arrays.arguments() + ", w)) return false;\n";
      } else {
        body += indent + statement(at);
      }
      if (lines[at].kind == CodeLine::fork) indent += "  ";
    }
    text_ += "template <class T>\nPULLBACK_GENERATED inline bool " + name + "(" + arrays.parameters() + ") {\n" + body +
             "}\n\n";
  }

  const std::string& text() const { return text_; }

 private:
  static constexpr auto none = std::size_t(-1);

  bool is_in_part(std::size_t at) const { return lines_[at].kind <= CodeLine::store; }

  // Parts run in the order of their numbers, on whatever path, so a slot is free after the last that reads it.
  void split() {
    std::vector<std::size_t> last_reader(lines_.size());
    for (std::size_t at = 1, start = 0; at < lines_.size(); ++at) {
      const bool joins = is_in_part(at) && is_in_part(at - 1) && at - start < most_lines_in_part;
      part_[at] = part_[at - 1] + std::size_t(!joins), start = joins ? start : at;
      for (const std::size_t read : lines_[at].reads) {
        last_reader[read] = part_[at];
        if (part_[read] == part_[at]) is_read_nearby_[read] = true;
      }
    }
    using Holder = std::pair<std::size_t, std::size_t>;  // the last reader, and the slot
    std::priority_queue<Holder, std::vector<Holder>, std::greater<>> holders;
    for (std::size_t at = 0; at < lines_.size(); ++at) {
      if (last_reader[at] <= part_[at]) continue;
      if (holders.empty() || holders.top().first >= part_[at]) slot_[at] = slot_count_++;
      else slot_[at] = holders.top().second, holders.pop();
      holders.emplace(last_reader[at], slot_[at]);
    }
  }

  std::string statement(std::size_t at) const {
    const CodeLine& line = lines_[at];
    const auto local = [](std::size_t k) { return 'v' + std::to_string(k); };
    const auto slot = [this](std::size_t k) { return "w[" + std::to_string(slot_[k]) + "]"; };
    std::string text;
    const std::size_t* read = line.reads.data();
    for (const char c : line.text) {
      if (c != CodeLine::read_mark) text += c;
      else text += part_[*read] == part_[at] ? local(*read) : slot(*read), ++read;
    }
    if (slot_[at] != none) text = slot(at) + " = " + text;
    if (line.kind == CodeLine::value && (!is_split_ || is_read_nearby_[at]))
      text = "const T " + local(at) + " = " + text;
    if (line.kind == CodeLine::value || line.kind == CodeLine::store) return text + ";\n";
    if (line.kind == CodeLine::success) return "return true;\n";
    return "if (" + text + (line.kind == CodeLine::fork ? ") {\n" : ") return false;\n");
  }

  const std::vector<CodeLine>& lines_;
  std::vector<std::size_t> part_;
  std::vector<std::size_t> slot_;
  std::vector<bool> is_read_nearby_;  // in its own part
  std::size_t slot_count_ = 0;
  bool is_split_;
  std::string text_;
};

inline constexpr const char* generated_macros = R"(#include <cmath>
#include <type_traits>
#include <utility>

#if defined(__CUDACC__)
#define PULLBACK_GENERATED __host__ __device__
#else
#define PULLBACK_GENERATED
#endif
#if defined(__GNUC__)
#define PULLBACK_GENERATED_PART __attribute__((noinline)) PULLBACK_GENERATED
#else
#define PULLBACK_GENERATED_PART __declspec(noinline) PULLBACK_GENERATED
#endif

)";

inline constexpr const char* generated_prelude = R"(template <class T, bool = std::is_floating_point_v<T>>
struct Lane {
  using type = T;
};
template <class T>
struct Lane<T, false> {
  using type = std::decay_t<decltype(std::declval<T&>()[0])>;
};
template <class T>
using Real = typename Lane<T>::type;
template <class T>
inline constexpr int lanes = int(sizeof(T) / sizeof(Real<T>));

template <class T>
PULLBACK_GENERATED inline T constant(double x) {
  return Real<T>(x) - T{};
}
template <class Mask>
PULLBACK_GENERATED inline bool any(Mask mask) {
  if constexpr (std::is_same_v<Mask, bool>) {
    return mask;
  } else {
    bool some = false;
    for (int i = 0; i < lanes<Mask>; ++i) some |= mask[i] != 0;
    return some;
  }
}
template <class Mask>
PULLBACK_GENERATED inline bool all(Mask mask) {
  return !any(!mask);
}

)";

template <Handle V = Value>
class HeaderWriter {
 public:
  // What users do not call goes into the namespace `inner`.
  HeaderWriter(BasicTracer<V>& tracer, std::string inner) : tracer_(tracer), inner_(std::move(inner)) {}

  // Tells whether the function forks, and so gives up on a pack whose lanes part ways.
  bool add_function(const std::string& name, DecisionTree tree, const ArraySizes& arrays) {
    const Statements<V> statements(tracer_, std::move(tree), arrays.out, operations_, called_);
    add_text(FunctionText(statements.lines, name, arrays).text());
    return statements.forks;
  }
  void add_text(const std::string& text) { functions_ += text; }

  // The guard is named after the contents, so that several functions may share a file, and a name.
  std::string finish(const std::string& comment, const std::string& visible) const {
    std::string text = generated_macros + ("namespace " + inner_ + " {\n\n") + generated_prelude;
    for (const auto& [name, id] : called_) text += math_function(name, tracer_.code().steps[id]);
    text += functions_ + "}  // namespace " + inner_ + "\n\n" + visible;
    const std::string guard = "PULLBACK_GENERATED_" + std::to_string(hash_of_text(text));
    return "// Generated by pullback, in " + std::to_string(operations_) + " operations. Do not edit.\n//\n" + comment +
           "#ifndef " + guard + "\n#define " + guard + "\n\n" + text +
           "\n#undef PULLBACK_GENERATED_PART\n#undef PULLBACK_GENERATED\n#endif\n";
  }

 private:
  static std::string math_function(const std::string& name, const Step& step) {
    const auto each = [&](const char* before, const char* after) {
      return listed(std::size_t(step.count),
                    [&](std::size_t k) { return before + (char('a' + k) + std::string(after)); });
    };
    return "template <class T>\nPULLBACK_GENERATED inline T " + name + "(" + each("T ", "") +
           ") {\n  if constexpr (!std::is_floating_point_v<T>) {\n    for (int i = 0; i < lanes<T>; ++i) a[i] = " +
           name + "<Real<T>>(" + each("", "[i]") + ");\n    return a;\n  } else {\n    " +
           find_scalar_op<V>(step.op->id)->body + "\n  }\n}\n\n";
  }

  BasicTracer<V>& tracer_;
  std::string inner_;
  std::string functions_;
  std::map<std::string, int> called_;
  int operations_ = 0;
};

}  // namespace pullback::detail
