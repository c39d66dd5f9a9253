#include "core/numpy/npy.h"

#include <boost/locale/encoding_utf.hpp>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>
#include <optional>

#include "core/base/error.h"
#include "core/base/text.h"

namespace whittle::numpy {
namespace {

template <class T>
using Parsed = std::expected<T, std::string>;

std::unexpected<std::string> Damaged() { return std::unexpected<std::string>("has a damaged header"); }

struct Header {
  char kind = 0;
  int64_t item_bytes = 0;
  bool is_big_endian = false;
  bool is_column_major = false;
  Ints shape;
};

// What follows a key in the header, which is a Python dictionary.
std::string_view ValueOf(std::string_view dictionary, std::string_view key) {
  const size_t colon = dictionary.find(':', dictionary.find(key));
  return dictionary.substr(std::min(dictionary.find_first_not_of(": ", colon), dictionary.size()));
}

Parsed<Ints> ParseShape(std::string_view text) {
  if (!text.starts_with('(') || !text.contains(')')) return Damaged();
  text = text.substr(1, text.find(')') - 1);
  Ints shape;
  // Python 2 wrote an L after each size.
  for (size_t at = 0; (at = text.find_first_not_of(", L", at)) != std::string_view::npos;) {
    const auto [end, error] = std::from_chars(text.begin() + at, text.end(), shape.emplace_back());
    if (error != std::errc()) return Damaged();
    at = end - text.begin();
  }
  if (!CountElements(shape)) return Damaged();
  return shape;
}

Parsed<Header> ParseHeader(std::string_view dictionary) {
  // As in '<f4'.
  const std::string_view type = ValueOf(dictionary, "descr");
  if (type.starts_with('[')) return std::unexpected("is a structured one");
  if (type.size() < 4) return Damaged();
  Header header{.kind = type[2],
                .is_big_endian = type[1] == '>',
                .is_column_major = ValueOf(dictionary, "fortran_order").starts_with("True"),
                .shape = WHITTLE_TRY(ParseShape(ValueOf(dictionary, "shape")))};
  if (header.kind == 'O') return std::unexpected("holds pickled Python objects");
  uint16_t length = 0;
  if (std::from_chars(type.begin() + 3, type.end(), length).ec != std::errc() || length == 0) return Damaged();
  header.item_bytes = header.kind == 'U' ? 4 * length : length;
  return header;
}

// Little-endian, with the last axis running fastest.
std::string Normalize(std::string_view data, const Header& header) {
  const int64_t count = std::ssize(data) / header.item_bytes;
  std::string bytes(data);
  Ints sizes = header.shape;
  std::erase(sizes, 1);
  for (int64_t from = 0; header.is_column_major && from < count; ++from) {
    int64_t to = 0;
    for (int64_t rest = from; const int64_t size : sizes) {
      to = to * size + rest % size;
      rest /= size;
    }
    data.copy(&bytes[to * header.item_bytes], header.item_bytes, from * header.item_bytes);
  }
  const int64_t word = header.kind == 'U' ? 4 : header.kind == 'S' ? 1 : header.item_bytes;
  for (auto at = bytes.begin(); header.is_big_endian && at != bytes.end(); at += word) std::reverse(at, at + word);
  return bytes;
}

std::string Utf8Of(std::string_view utf32) {
  std::u32string points(utf32.size() / sizeof(char32_t), 0);
  std::memcpy(points.data(), utf32.data(), utf32.size());
  return boost::locale::conv::utf_to_utf<char>(points);
}

Tensor StringsOf(std::string_view bytes, const Header& header) {
  std::vector<std::string> strings;
  for (size_t at = 0; at < bytes.size(); at += header.item_bytes) {
    const std::string_view item = bytes.substr(at, header.item_bytes);
    std::string& text = strings.emplace_back(header.kind == 'U' ? Utf8Of(item) : std::string(item));
    text.erase(text.find_last_not_of('\0') + 1);
  }
  return {header.shape, std::move(strings)};
}

Parsed<DType> TypeOf(const Header& header) {
  static const std::map<std::string, DType> kTypes = {
      {"b1", DType::kBool},   {"i1", DType::kInt8},    {"i2", DType::kInt16},  {"i4", DType::kInt32},
      {"i8", DType::kInt64},  {"u1", DType::kUint8},   {"u2", DType::kUint16}, {"u4", DType::kUint32},
      {"u8", DType::kUint64}, {"f2", DType::kFloat16}, {"f4", DType::kFloat},  {"f8", DType::kDouble}};
  const std::string code = header.kind + std::to_string(header.item_bytes);
  if (!kTypes.contains(code))
    return std::unexpected("has the type " + Quoted(code) + ", which is no plain number or string");
  return kTypes.at(code);
}

}  // namespace

std::expected<Tensor, std::string> ParseNpy(std::string_view bytes) {
  if (bytes.size() < 12 || !bytes.starts_with("\x93NUMPY")) return std::unexpected("is not in NumPy's format");
  // The version says whether the header's length takes two bytes or four.
  const size_t start = bytes[6] == 1 ? 10 : 12;
  uint32_t length = 0;
  std::memcpy(&length, &bytes[8], start - 8);
  if (length > bytes.size() - start) return Damaged();
  const Header header = WHITTLE_TRY(ParseHeader(bytes.substr(start, length)));
  const std::string_view data = bytes.substr(start + length);
  const int64_t count = CountElements(header.shape).value_or(0);
  if (std::ssize(data) / header.item_bytes < count) return std::unexpected("is cut short");

  // Each takes far more in memory than in the file.
  constexpr int64_t kMaxStrings = 1 << 20;
  const bool holds_strings = header.kind == 'U' || header.kind == 'S';
  if (holds_strings && count > kMaxStrings) return std::unexpected("has more than a million strings");

  std::string elements = Normalize(data.substr(0, count * header.item_bytes), header);
  if (holds_strings) return StringsOf(elements, header);
  if (header.kind == 'b') std::ranges::replace_if(elements, [](char byte) { return byte != 0; }, 1);
  return Tensor(WHITTLE_TRY(TypeOf(header)), header.shape, Bytes(std::move(elements)));
}

}  // namespace whittle::numpy
