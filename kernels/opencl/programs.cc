#include "kernels/opencl/programs.h"

#include <embedded_sources.h>

#include <algorithm>
#include <array>
#include <utility>

namespace whittle::kernels::opencl {
namespace {

std::string Define(const std::string& name, const std::string& value) { return "#define " + name + " " + value + "\n"; }
std::string Define(const std::string& name, int64_t value) { return Define(name, std::to_string(value)); }

bool IsReal(ScalarCode type) { return type == kF32 || type == kF64; }

// Moving data needs only its width, so types of one width share a program.
std::string WordName(ScalarCode type) { return "U" + std::to_string(ByteWidth(type) * 8); }

std::string QuantizationFormulas(int lanes, int64_t max_block, int64_t max_span) {
  std::string source = Define("GLOBAL", "__global") + Define("UNROLLED", "_Pragma(\"unroll\")") +
                       Define("LANES", lanes) + Define("MAX_BLOCK", max_block) + Define("MAX_SPAN", max_span);
  return source.append(embedded::conversions).append(embedded::quantization);
}

}  // namespace

std::string TypeName(ScalarCode type) {
  static constexpr std::array<const char*, kF64 + 1> kNames = {"uchar",  "char",  "uchar", "short", "ushort",
                                                               "int",    "uint",  "long",  "ulong", "ushort",
                                                               "ushort", "float", "double"};
  return kNames.at(type);
}

std::string FormulasFor(ScalarCode type, const std::string& suffix) {
  std::string before = Define("T", TypeName(type)) + Define("Wide", IsReal(type) ? "double" : TypeName(type));
  const std::string_view formulas = IsReal(type) ? embedded::real : embedded::integer;
  if (suffix.empty()) return before.append(formulas);
  std::string after = "#undef T\n#undef Wide\n";
  for (const std::string name :
       {"Apply", "CannotDivide", "IsNegative", "Modulo", "MultiplyAdd", "Power", "ReductionStart", "ReductionStep"}) {
    before += Define(name, name + suffix);
    after += "#undef " + name + "\n";
  }
  return before.append(formulas).append(after);
}

Program Programs::Of(std::string entry_point, const std::string& source, int group_size) const {
  std::string all =
      Define("MAX_AXES", View::kMaxAxes) + Define("GROUP_SIZE", group_size) + Define("VECTOR", tuning_.vector);
  all.append(embedded::codes).append(embedded::prelude).append(source);
  return {.entry_point = std::move(entry_point), .source = std::move(all), .group_size = group_size};
}

Program Programs::Map(ScalarCode type) const {
  return Of("map", FormulasFor(type, "").append(embedded::map), tuning_.group);
}

Program Programs::Cast() const {
  return Of("cast", Define("GLOBAL", "__global").append(embedded::conversions).append(embedded::cast), tuning_.group);
}

Program Programs::Move(std::string entry_point, ScalarCode type) const {
  return Of(std::move(entry_point), Define("T", WordName(type)).append(embedded::move), tuning_.group);
}

Program Programs::Transpose(ScalarCode type) const {
  const int across = std::min(tuning_.tile, tuning_.group / tuning_.tile_rows_at_once);
  std::string source = Define("T", WordName(type)) + Define("TILE", tuning_.tile) + Define("ITEMS_ACROSS", across) +
                       Define("ITEMS_DOWN", tuning_.tile_rows_at_once) + Define("RUN", tuning_.tile / across);
  return Of("transpose", source.append(embedded::transpose), across * tuning_.tile_rows_at_once);
}

Program Programs::Reduce(std::string entry_point, MapCode op, ScalarCode in, ScalarCode out) const {
  std::string source =
      FormulasFor(in, "") + Define("OP", op) + Define("In", TypeName(in)) + Define("Out", TypeName(out));
  return Of(std::move(entry_point), source.append(embedded::reduce), tuning_.group);
}

Program Programs::MatMul(ScalarCode type, int64_t k) const {
  // The rank of a low-rank update should not be padded to a deep tile.
  constexpr int kMinDepth = 16;
  const Tuning::Product& sizes = tuning_.product;
  // Wrapping arithmetic is the same for both kinds of integer.
  std::string source = Define("T", IsReal(type) ? TypeName(type) : "ulong") +
                       Define("MULTIPLY_ADD(a, b, sum)", IsReal(type) ? "fma(a, b, sum)" : "(a * b + sum)") +
                       Define("GROUP_ACROSS", sizes.group_across) + Define("GROUP_DOWN", sizes.group_down) +
                       Define("ROWS", sizes.rows) + Define("VECTORS", sizes.vectors) +
                       Define("DEPTH", k < sizes.depth ? kMinDepth : sizes.depth);
  return Of("matmul", source.append(embedded::matmul), sizes.group_across * sizes.group_down);
}

Program Programs::Factor() const {
  return Of("factor", QuantizationFormulas(1, Quantize::kMaxBlock, Quantize::kMaxSpan).append(embedded::factor),
            tuning_.factor_group);
}

// With the block's size a constant, a GPU can keep the block in registers.
Program Programs::Quantize(const kernels::Quantize& format) const {
  std::string source =
      QuantizationFormulas(tuning_.search.lanes, format.block, format.span > 0 ? Quantize::kMaxSpan : format.block) +
      Define("HAS_SPAN", format.span > 0 ? 1 : 0) + Define("BITS", format.bits) + Define("GRID", format.grid) +
      Define("HAS_HALF_SCALES", format.has_half_scales ? 1 : 0);
  return Of("quantize", source.append(embedded::quantize), tuning_.search.group);
}

}  // namespace whittle::kernels::opencl
