#include "pullback/pullback.hpp"

namespace pb = pullback;

void mistake(Eigen::MatrixXd& m, pb::Workspace& work) {
#if CASE == 1
  // Expect: an output of .into must lie in memory
  pb::eval([](auto x) { return x; }).into(work, m(1, Eigen::seq(0, 4, 2)))(Eigen::RowVectorXd(3));
#elif CASE == 2
  // Expect: an output of .into must lie in memory
  pb::eval([](auto x) { return x; }).into(work, m.reverse())(m);
#elif CASE == 3
  // Expect: a traced value has no storage order
  pb::eval([](auto x) { return x.template reshaped<Eigen::AutoOrder>(); })(m);
#endif
}
