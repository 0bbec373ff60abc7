#include "pullback/pullback.hpp"

namespace pb = pullback;

void mistake() {
  const Eigen::Matrix2d a = Eigen::Matrix2d::Identity();
#if CASE == 1
  // Expect: one letter for each axis of each operand
  pb::einsum<"ij,jkl->ik">(a, a);
#elif CASE == 2
  // Expect: must appear there once, and in an operand
  pb::einsum<"ij,jk->il">(a, a);
#endif
}
