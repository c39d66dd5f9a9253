#include "client/directory/transformers_js.h"

#include <boost/json/src.hpp>

#include <algorithm>
#include <array>

#include "client/files/input_files.h"
#include "core/api/variants.h"
#include "core/base/text.h"

namespace whittle::client {
namespace {

namespace json = boost::json;

constexpr const char* kSettings = "transformers.js_config";
constexpr const char* kDataFiles = "use_external_data_format";
constexpr const char* kCacheType = "kv_cache_dtype";

// A setting is one value for all, or an object with a value for each key. This spells the first as the second.
json::object ByKey(const json::object& settings, const char* name, const std::vector<std::string>& keys) {
  const json::value* setting = settings.if_contains(name);
  if (setting != nullptr && setting->is_object()) return setting->get_object();
  json::object by_key;
  for (const std::string& key : setting == nullptr ? std::vector<std::string>() : keys) by_key[key] = *setting;
  return by_key;
}

void Store(json::object& settings, const char* name, json::object value) {
  if (value.empty()) {
    settings.erase(name);
  } else {
    settings[name] = std::move(value);
  }
}

void UpdateDataFiles(json::object& settings, const VariantFacts& facts, const std::vector<std::string>& other_models) {
  json::object counts = ByKey(settings, kDataFiles, other_models);
  // A key without ".onnx" stands for all variants of a model, so a count of zero must be said too.
  const bool has_stems = std::ranges::any_of(counts, [](const auto& entry) { return !entry.key().ends_with(".onnx"); });
  for (const auto& [model, count] : facts.data_files) {
    counts[model] = count;
    if (count == 0 && !has_stems) counts.erase(model);
  }
  Store(settings, kDataFiles, std::move(counts));
}

void UpdateCacheTypes(json::object& settings, const VariantFacts& facts) {
  std::vector<std::string> variants;
  for (const Variant& variant : kVariants) variants.emplace_back(variant.name);
  json::object types = ByKey(settings, kCacheType, variants);
  for (const auto& [variant, takes_float16] : facts.takes_float16) {
    types[variant] = "float16";
    if (!takes_float16) types.erase(variant);
  }
  Store(settings, kCacheType, std::move(types));
}

// Null if it is no JSON.
json::value Parse(const std::string& text) {
  json::parse_options options;
  options.numbers = json::number_precision::precise;
  // Python writes those.
  options.allow_infinity_and_nan = true;
  boost::system::error_code ignored;
  return json::parse(text, ignored, {}, options);
}

int CountOf(const json::value* setting) {
  if (setting != nullptr && setting->is_int64()) return static_cast<int>(setting->get_int64());
  return setting != nullptr && *setting == true ? 1 : 0;
}

}  // namespace

bool IsVariantOfAnother(const fs::path& model, const DirectoryContents& contents) {
  constexpr auto kSuffixes = std::to_array<std::string_view>(
      {"_fp16", "_quantized", "_int8", "_uint8", "_q4", "_q4f16", "_bnb4", "_q2", "_q2f16", "_q1", "_q1f16"});
  const std::string stem = model.stem().string();
  return std::ranges::any_of(kSuffixes, [&](std::string_view suffix) {
    return stem.ends_with(suffix) &&
           std::ranges::contains(contents.models(),
                                 model.parent_path() / (stem.substr(0, stem.size() - suffix.size()) + ".onnx"));
  });
}

fs::path FolderOfVariants(const fs::path& model, const fs::path& root) {
  const bool is_exported = model.parent_path() == root && IsTaken(root / "config.json") && !IsTaken(root / "onnx");
  return is_exported ? "onnx" : model.lexically_relative(root).parent_path();
}

void AddFactsOfEarlierRuns(const fs::path& config, const fs::path& folder, const std::string& stem,
                           VariantFacts& facts) {
  const Result<std::string> text = InputFiles::Open(config).and_then(
      [](const InputFiles& files) { return files.model()->Read(0, files.model()->size()); });
  const json::value parsed = Parse(text.value_or(""));
  if (!parsed.is_object()) return;
  const json::value* found = parsed.get_object().if_contains(kSettings);
  const json::object settings = found != nullptr && found->is_object() ? found->get_object() : json::object();
  for (const Variant& variant : kVariants) {
    const std::string model = variant.FileName(stem);
    const std::string name(variant.name);
    if (!IsTaken(folder / model)) continue;
    const json::object counts = ByKey(settings, kDataFiles, {model});
    facts.data_files[model] = CountOf(counts.if_contains(counts.contains(model) ? model : stem));
    facts.takes_float16.emplace(name, ByKey(settings, kCacheType, {name})[name] == "float16");
  }
}

Result<std::string> UpdateConfig(const std::string& text, const VariantFacts& facts,
                                 const std::vector<std::string>& other_models) {
  json::value config = Parse(text);
  const json::value* old = config.is_object() ? config.get_object().if_contains(kSettings) : nullptr;
  if (!config.is_object() || (old != nullptr && !old->is_object()))
    return Fail(Reason::kIoError, "it is no JSON object, so it cannot tell transformers.js of the variants; mend it");
  const json::object before = old == nullptr ? json::object() : old->get_object();
  json::object settings = before;
  UpdateDataFiles(settings, facts, other_models);
  UpdateCacheTypes(settings, facts);
  if (settings == before) return text;
  config.get_object()[kSettings] = std::move(settings);
  json::serialize_options as_read;
  as_read.allow_infinity_and_nan = true;
  return json::serialize(config, as_read) + "\n";
}

}  // namespace whittle::client
