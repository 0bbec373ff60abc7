// `show` and `show_graphviz`: the program that a call would run. The function is traced, but nothing is computed.
#pragma once

#include "pullback/call/evaluate.hpp"
#include "pullback/transforms/listing.hpp"

namespace pullback {
namespace detail {

template <class Signature, class F>
Listing listing_of(const F& f) {
  Workspace work;
  Memory memory(work);
  Listing listing{};
  with_program<Signature>(f, memory.arena(),
                          [&]<class Lowered, class Results>(const Recorder* recorder, const int* /*handles*/) {
                            using Source = Planned<Lowered>;
                            static constexpr ListingOf<Source> copy;
                            constexpr int size = Source::program.size;
                            constexpr int outputs = Source::program.outputs;
                            listing = {copy.entries, copy.operands, Source::plan.actions, Source::plan.order,
                                       size,         outputs,       recorder == nullptr};
                          });
  return listing;
}

}  // namespace detail

// One line for each step, in the order of execution. Only the types of the arguments matter.
template <class F, detail::Operands... A, class String = std::string>
String show(const F& f, const A&... /*arguments*/) {
  return detail::Printer<String>(detail::listing_of<detail::SignatureOf<A...>>(f)).text();
}

// The same as a graph in the language of Graphviz's `dot`.
template <class F, detail::Operands... A, class String = std::string>
String show_graphviz(const F& f, const A&... /*arguments*/) {
  return detail::Printer<String>(detail::listing_of<detail::SignatureOf<A...>>(f)).graphviz();
}

}  // namespace pullback
