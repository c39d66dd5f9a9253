#include "client/cli/html_precision.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "client/cli/wording.h"
#include "core/base/text.h"

namespace whittle::cli {
namespace {

// In the units of the picture's viewBox.
constexpr double kWidth = 1000;
constexpr double kHeight = 260;
constexpr double kLeft = 50;
// The vertical axis is logarithmic, between these powers of ten.
constexpr int kLowest = -8;
constexpr int kHighest = 8;

double HeightOf(double magnitude) {
  const double power = std::clamp<double>(std::log10(std::max(magnitude, 1e-30)), kLowest, kHighest);
  return 10 + (kHeight - 20) * (kHighest - power) / (kHighest - kLowest);
}

Html Level(double magnitude, std::string_view kind, std::string_view label) {
  const bool is_limit = kind == "limit";
  return Html::Raw(fmt::format(
      R"(<line class="{0}" x1="{1}" x2="{2}" y1="{3:.1f}" y2="{3:.1f}"/><text x="{4}" y="{5:.1f}">{6}</text>)", kind,
      kLeft, kWidth, HeightOf(magnitude), is_limit ? kWidth : kLeft - 6, HeightOf(magnitude) + (is_limit ? -4 : 4),
      label));
}

Html LayerBar(const v1::LayerRange& layer, double left, double width) {
  const char* kind = !layer.converted() ? "kept" : layer.scale_exponent() != 0 ? "rescaled" : "converted";
  const std::string scale =
      layer.scale_exponent() == 0 ? "" : fmt::format(", computed times 2^{}", layer.scale_exponent());
  const double top = HeightOf(layer.largest());
  return Html::Raw(fmt::format(R"(<rect class="{}" x="{:.1f}" width="{:.2f}" y="{:.1f}" height="{:.1f}">)", kind, left,
                               width, top, std::max(HeightOf(layer.mean()) - top, 2.0))) +
         Tag("title",
             fmt::format("{}: mean {:.3g}, largest {:.3g}{}", layer.node(), layer.mean(), layer.largest(), scale)) +
         Html::Raw("</rect>\n");
}

Html RangePlot(const v1::Conversion& conversion) {
  if (conversion.layers().empty()) return {};
  Html plot = Html::Raw(fmt::format(R"(<svg viewBox="0 0 {} {}" role="img">)", kWidth, kHeight));
  for (int power = kLowest; power <= kHighest; power += 4)
    plot += Level(std::pow(10, power), "grid", fmt::format("1e{}", power));
  const double pitch = (kWidth - kLeft) / conversion.layers_size();
  const double width = std::min(0.8 * pitch, 24.0);
  for (const auto& [index, layer] : std::views::enumerate(conversion.layers()))
    plot += LayerBar(layer, kLeft + pitch * (static_cast<double>(index) + 0.5) - width / 2, width);
  plot += Level(65504, "limit", "the largest float16, 65504") +
          Level(0x1p-14, "limit", "the smallest normal float16, 6.1e-5");
  const Html legend = Html(
                          "Each bar is a matrix product or convolution, in the order of the graph, from its mean "
                          "magnitude to its largest: ") +
                      Tag("b", "converted", "converted") + Html(", ") + Tag("b", "rescaled to fit", "rescaled") +
                      Html(" or ") + Tag("b", "kept in float32", "kept") + Html(".");
  return Section("The range of each layer", plot + Html::Raw("</svg>") + Tag("p", legend, "note"));
}

Html Regions(const v1::Conversion& conversion) {
  if (conversion.regions().empty()) return {};
  HtmlTable table("lrrrrl", {"kept because", "regions", "nodes", "products", "largest", "example"});
  for (const RegionKind& kind : KindsOfRegions(conversion)) {
    table.Add({Html(kind.reasons), Html(fmt::to_string(kind.regions)), Html(fmt::to_string(kind.nodes)),
               Html(fmt::to_string(kind.products)), Html(kind.largest > 0 ? fmt::format("{:.3g}", kind.largest) : ""),
               Html(kind.example_node)});
  }
  return table.ToHtml();
}

}  // namespace

Html AccuracySection(const v1::Accuracy& accuracy) {
  if (accuracy.outputs().empty()) return {};
  HtmlTable table("lrl", {"output", "error", ""});
  for (const v1::OutputError& output : accuracy.outputs())
    table.Add({Html(output.name()), Html(FormatError(output.error())), Html(MetricOf(output))});
  const Html overflow = accuracy.first_overflow().empty()
                            ? Html()
                            : Tag("p", fmt::format("The first to overflow is {}, at {:.3g}.", accuracy.first_overflow(),
                                                   accuracy.overflow_magnitude()));
  return Section("Accuracy", table.ToHtml() + overflow +
                                 Tag("p", fmt::format("Inputs: {}", fmt::join(accuracy.trials(), "; ")), "note"));
}

Html QuantizationSection(const v1::Summary& summary) {
  if (!summary.has_quantization()) return {};
  const v1::Quantization& quantization = summary.quantization();
  double largest = 0;
  for (const v1::QuantizedWeight& weight : quantization.weights()) largest = std::max(largest, weight.error_share());
  HtmlTable table("llrlrrb", {"weight", "read by", "bits", "stored", "size", "share of the error", ""});
  for (const v1::QuantizedWeight& weight : quantization.weights()) {
    table.Add({Html(weight.name()), Html(weight.node()), Html(fmt::to_string(weight.bits())),
               Html(weight.form() + (weight.reason().empty() ? "" : ": " + weight.reason())),
               Html(FormatBytes(weight.bytes())), Html(fmt::format("{:.1f}%", 100 * weight.error_share())),
               Bar("time", weight.error_share(), largest)});
  }
  const std::string measures = MeasuresOf(quantization);
  return Section(
      "Quantization",
      Tag("p", Sentence(quantization) + (measures.empty() ? "." : ", with " + measures + ".")) + table.ToHtml() +
          Tag("p", "The weights are in the order of the graph. Their shares are estimates, of the error's square.",
              "note"));
}

Html ConversionSections(const v1::Summary& summary) {
  if (!summary.has_conversion()) return {};
  const v1::Conversion& conversion = summary.conversion();
  return Section("Conversion", Tag("p", Sentence(conversion, summary.options().dtype()) + ".") + Regions(conversion)) +
         RangePlot(conversion);
}

}  // namespace whittle::cli
