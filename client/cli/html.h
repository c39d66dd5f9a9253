// Builds HTML in which text cannot become markup.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace whittle::cli {

class Html {
 public:
  Html() = default;
  // Escapes the text.
  explicit Html(std::string_view text);
  // For markup of our own, with nothing of a model's in it.
  static Html Raw(std::string markup);

  bool empty() const { return markup_.empty(); }
  const std::string& markup() const { return markup_; }
  Html& operator+=(const Html& more) { return markup_ += more.markup_, *this; }
  friend Html operator+(Html first, const Html& second) { return first += second; }

 private:
  std::string markup_;
};

// The name and the classes are ours.
Html Tag(std::string_view name, const Html& content, std::string_view classes = "");
inline Html Tag(std::string_view name, std::string_view text, std::string_view classes = "") {
  return Tag(name, Html(text), classes);
}

inline Html Section(std::string_view title, const Html& body) { return Tag("section", Tag("h3", title) + body); }

// The kind is ours.
Html Bar(std::string_view kind, double value, double largest);

class HtmlTable {
 public:
  // One letter for each column: 'l' for text, 'r' for a number, and 'b' for a bar.
  HtmlTable(std::string_view kinds, const std::vector<std::string_view>& headings);

  void Add(const std::vector<Html>& cells);
  Html ToHtml() const { return Tag("table", rows_); }

 private:
  std::string_view kinds_;
  Html rows_;
};

std::string Page(std::string_view title, const Html& body);
// Whether a file starts as every such page does.
bool IsOwnPage(std::string_view text);

}  // namespace whittle::cli
