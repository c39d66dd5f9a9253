#include "client/cli/html.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>

#include "client/cli/wording.h"
#include "core/base/text.h"

namespace whittle::cli {
namespace {

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --line: #8884; --faint: #777; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; } h2 { margin-top: 3rem; } h3 { font-size: 1.05rem; margin: 1.6rem 0 .4rem; }
table { border-collapse: collapse; width: 100%; }
th { color: var(--faint); font-weight: normal; white-space: nowrap; }
th, td { padding: .15rem .7rem .15rem 0; border-bottom: 1px solid var(--line); text-align: left; }
td.l:first-child { min-width: 8rem; }
.r { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; width: 1%; }
.b { width: 40%; } .bar { height: 7px; margin: 1px 0; border-radius: 2px; }
.before { background: #a9b0ba; } .after { background: #2f6fde; } .time { background: #d98a1f; }
.banner { padding: .7rem 1rem; border-left: 5px solid #888; background: #8882; }
.passed { border-color: #1f9d55; background: #1f9d5522; }
.failed { border-color: #d33; background: #dd333322; }
.unchecked { border-color: #d98a1f; background: #d98a1f22; }
.figures { display: flex; flex-wrap: wrap; gap: .5rem 3rem; color: var(--faint); }
.figures b { display: block; font-size: 1.35rem; color: CanvasText; }
.columns { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr)); gap: 0 2.5rem; }
.note, footer { color: var(--faint); font-size: .85rem; } footer { margin-top: 2rem; }
code { white-space: nowrap; }
svg text { font-size: 12px; text-anchor: end; fill: var(--faint); }
.grid { stroke: var(--line); } .limit { stroke: #d33; stroke-dasharray: 5 4; } rect { fill: currentColor; }
.converted { color: #2f6fde; } .rescaled { color: #d98a1f; } .kept { color: #7d8590; }
)";

}  // namespace

Html::Html(std::string_view text)
    : markup_(absl::StrReplaceAll(Printable(text, kMaxMessageLength),
                                  {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}})) {}

Html Html::Raw(std::string markup) {
  Html html;
  html.markup_ = std::move(markup);
  return html;
}

Html Tag(std::string_view name, const Html& content, std::string_view classes) {
  const std::string attribute = classes.empty() ? "" : fmt::format(R"( class="{}")", classes);
  return Html::Raw(fmt::format("<{0}{1}>{2}</{0}>", name, attribute, content.markup()));
}

Html Bar(std::string_view kind, double value, double largest) {
  const double percent = largest > 0 ? 100 * std::max(value, 0.0) / largest : 0;
  return Html::Raw(fmt::format(R"(<div class="bar {}" style="width:{:.1f}%"></div>)", kind, percent));
}

HtmlTable::HtmlTable(std::string_view kinds, const std::vector<std::string_view>& headings) : kinds_(kinds) {
  Html row;
  for (size_t i = 0; i < headings.size(); ++i) row += Tag("th", headings[i], kinds_.substr(i, 1));
  rows_ = Tag("tr", row);
}

void HtmlTable::Add(const std::vector<Html>& cells) {
  Html row;
  for (size_t i = 0; i < cells.size(); ++i) row += Tag("td", cells[i], kinds_.substr(i, 1));
  rows_ += Html::Raw("\n") + Tag("tr", row);
}

constexpr std::string_view kPageHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">)";

bool IsOwnPage(std::string_view text) { return text.starts_with(kPageHead); }

std::string Page(std::string_view title, const Html& body) {
  return fmt::format(R"({3}
<title>{0}</title>
<style>{1}</style>
<h1>{0}</h1>
{2}
</html>
)",
                     Html(title).markup(), kStyle, body.markup(), kPageHead);
}

}  // namespace whittle::cli
