// The unit of compile time: what a file pays for using Eigen at all.
#include <Eigen/Dense>

double run(const Eigen::ArrayXd& x, const Eigen::ArrayXd& w) { return (x.sin() * w + x).sum(); }
