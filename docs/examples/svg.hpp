// A picture of lines, for the examples.
#pragma once

#include <cstdio>
#include <fstream>
#include <string>

class Svg {
 public:
  // Shows the rectangle from (left, bottom) to (right, top).
  Svg(const char* path, double left, double bottom, double right, double top)
      : path_(path), file_(path), left_(left), top_(top), scale_(800 / (right - left)) {
    file_ << "<svg xmlns='http://www.w3.org/2000/svg' width='800' height='" << scale_ * (top - bottom) << "'>\n"
          << "<rect width='100%' height='100%' fill='white'/>\n";
  }
  Svg(const Svg&) = delete;
  Svg& operator=(const Svg&) = delete;
  ~Svg() {
    file_ << "</svg>" << std::endl;
    std::printf(file_ ? "drew %s\n" : "cannot write %s\n", path_.c_str());
  }

  // `shade` runs from blue at 0 to red at 1.
  void line(double x1, double y1, double x2, double y2, double shade, double width = 1) {
    file_ << "<path d='M" << scale_ * (x1 - left_) << ' ' << scale_ * (top_ - y1) << 'L' << scale_ * (x2 - left_) << ' '
          << scale_ * (top_ - y2) << "' stroke='rgb(" << int(220 * shade) << ",70," << int(220 * (1 - shade))
          << ")' stroke-width='" << width << "'/>\n";
  }

 private:
  std::string path_;
  std::ofstream file_;
  double left_, top_, scale_;
};
