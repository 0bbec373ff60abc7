// Reads a table of numbers with a heading from a CSV file, by libcsv.
#pragma once

#include <csv.h>

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace table {

using Row = std::vector<std::string>;

// Without the empty cells that end a row, and so without empty rows.
inline std::vector<Row> rows_in(const std::string& text) {
  std::vector<Row> rows(1);
  const auto add_cell = [](void* cell, std::size_t size, void* all) {
    static_cast<std::vector<Row>*>(all)->back().emplace_back(size == 0 ? "" : static_cast<const char*>(cell), size);
  };
  const auto end_row = [](int /*terminator*/, void* all) {
    auto& so_far = *static_cast<std::vector<Row>*>(all);
    while (!so_far.back().empty() && so_far.back().back().empty()) so_far.back().pop_back();
    if (!so_far.back().empty()) so_far.emplace_back();
  };
  csv_parser parser{};
  csv_init(&parser, 0);
  csv_parse(&parser, text.data(), text.size(), add_cell, end_row, &rows);
  csv_fini(&parser, add_cell, end_row, &rows);
  csv_free(&parser);
  rows.pop_back();
  return rows;
}

inline std::optional<double> number_in(const std::string& cell) {
  char* end = nullptr;
  const double value = std::strtod(cell.c_str(), &end);
  return !cell.empty() && *end == 0 && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

// Throws a message that names what is wrong with the file.
inline Eigen::MatrixXd read(const std::string& path) {
  const auto refuse = [&](const std::string& cause) { throw std::runtime_error(path + ": " + cause); };
  std::ostringstream whole;
  if (!(whole << std::ifstream(path, std::ios::binary).rdbuf())) refuse("it is empty, or cannot be read");
  const std::string text = whole.str();
  if (text.find('\0') != std::string::npos) refuse("it is not UTF-8 text; save it as \"CSV UTF-8\"");

  const std::vector<Row> rows = rows_in(text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0));
  if (rows.size() < 2) refuse("it needs a heading and at least one row of numbers");
  const Row& heading = rows[0];
  if (heading.size() < 2)
    refuse("the first row must be the heading, with commas between its cells, not semicolons, tabs or a title");
  if (number_in(heading.back())) refuse("the first row must name the columns");
  if (std::ranges::count(heading, "") > 0) refuse("a column has no name; name it, or remove it if it numbers the rows");

  Eigen::MatrixXd numbers(rows.size() - 1, heading.size());
  for (std::size_t i = 1; i < rows.size(); ++i) {
    const std::string row = "data row " + std::to_string(i);
    if (rows[i].size() != heading.size())
      refuse(row + " has " + std::to_string(rows[i].size()) + " cells, and the heading " +
             std::to_string(heading.size()));
    for (std::size_t j = 0; j < heading.size(); ++j) {
      const std::optional<double> number = number_in(rows[i][j]);
      if (!number) refuse(row + " has \"" + rows[i][j] + "\" for " + heading[j] + ", not a number such as 1234.5");
      numbers(Eigen::Index(i - 1), Eigen::Index(j)) = number.value_or(0);
    }
  }
  return numbers;
}

}  // namespace table
