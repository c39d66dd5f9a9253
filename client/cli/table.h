#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace whittle::cli {

// Lines up rows of text in columns.
class Table {
 public:
  // One letter for each column: 'l' or 'r', for the side that it keeps to.
  explicit Table(std::string_view alignments) : alignments_(alignments), widths_(alignments.size()) {}

  void Add(std::vector<std::string> cells) {
    for (size_t i = 0; i < cells.size(); ++i) widths_.at(i) = std::max(widths_.at(i), cells[i].size());
    rows_.push_back(std::move(cells));
  }

  std::string ToString() const {
    std::string text;
    for (const std::vector<std::string>& row : rows_) {
      std::string line;
      for (size_t i = 0; i < row.size(); ++i) {
        line += alignments_[i] == 'r' ? fmt::format("{:>{}}   ", row[i], widths_[i])
                                      : fmt::format("{:<{}}   ", row[i], widths_[i]);
      }
      text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
    }
    return text;
  }

 private:
  std::string_view alignments_;
  std::vector<size_t> widths_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace whittle::cli
