// The builder and the passes outside a constant expression, on programs far past what one could hold.
#include "pullback/pullback.hpp"
#include "support/catch.hpp"

namespace pb = pullback;

TEST_CASE("a program grows at run time, and its passes still see every step") {
  using namespace pb::detail;
  constexpr int links = 20'000;
  Builder builder;
  const Value x = variable(given<Argument>(&builder, Type::f64, 0, nullptr, 0));
  const Value first = sin(x);
  Value y = x;
  for (int k = 0; k < links; ++k) y = sin(y);
  CHECK(sin(x) == first);

  Reverse reverse(&builder, {x});
  reverse.accumulate(y, constant(y, 1));
  reverse.run();
  builder.outputs = bundle(&builder, {reverse.gradient(x)}).id;
  List<Placement> places = eliminate_dead_code(builder);
  const Schedule schedule(builder, places.begin());

  // The slope is a product of `links` cosines, which read every sine but the last.
  CHECK(schedule.order.size() == links + (links - 1) + (links - 1));
  CHECK(schedule.actions.size() == 1);
}
