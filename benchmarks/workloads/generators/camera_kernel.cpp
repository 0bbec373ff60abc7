// Needs: ceres
#include <iostream>
#include <pullback/generate.hpp>

#include "camera_error.hpp"

int main() {
  std::cout << pullback::generate_ceres<2, 9, 3>("CameraError", CameraError{}, Eigen::Vector<double, 9>::Ones(),
                                                 Eigen::Vector3d::Ones());
}
