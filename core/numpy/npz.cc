#include "core/numpy/npz.h"

#include <fmt/format.h>
#include <zip.h>

#include <memory>
#include <optional>

#include "core/base/text.h"
#include "core/numpy/npy.h"

namespace whittle::numpy {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

// Null for what is no ZIP archive. It reads from `bytes`.
Archive OpenArchive(std::string_view bytes) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), /*freep=*/0, nullptr);
  Archive archive(source == nullptr ? nullptr : zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) zip_source_free(source);
  return archive;
}

// Nothing if it is damaged, encrypted, or of another size than its entry says.
std::optional<std::string> Unpack(const Archive& archive, const zip_stat_t& entry) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive.get(), entry.index, 0),
                                                                zip_fclose);
  if (!file) return std::nullopt;
  std::string bytes(entry.size, '\0');
  char beyond = 0;
  // The checksum is compared once a read has met the end.
  const bool is_whole =
      zip_fread(file.get(), bytes.data(), bytes.size()) == std::ssize(bytes) && zip_fread(file.get(), &beyond, 1) == 0;
  return is_whole ? std::optional(std::move(bytes)) : std::nullopt;
}

}  // namespace

Result<std::map<std::string, Tensor>> ReadNpz(const File& file, int64_t max_bytes) {
  const auto refuse = [&](const std::string& fault) {
    return Fail(Reason::kOptionInvalid, fmt::format("the file {} {}; save it with numpy.savez(file, NAME=array, ...)",
                                                    Quoted(file.label()), fault));
  };
  const std::string too_large = "takes more than " + FormatBytes(max_bytes);
  if (file.size() > max_bytes) return refuse(too_large);
  const std::string packed = WHITTLE_TRY(file.Read(0, file.size()));
  const Archive archive = OpenArchive(packed);
  const int64_t count = archive ? zip_get_num_entries(archive.get(), 0) : 0;
  if (count <= 0) return refuse("is no .npz file, or is empty or cut short");
  std::map<std::string, Tensor> arrays;
  uint64_t room = max_bytes;
  for (int64_t index = 0; index < count; ++index) {
    zip_stat_t entry{};
    if (zip_stat_index(archive.get(), index, ZIP_FL_ENC_RAW, &entry) != 0) return refuse("is damaged");
    const std::string_view path = entry.name;
    // Other tools add folders and notes to an archive.
    if (!path.ends_with(".npy") || path.starts_with("__MACOSX/")) continue;
    const std::string name(path.substr(0, path.size() - 4));
    if (entry.size > room) return refuse(too_large);
    room -= entry.size;
    const std::optional<std::string> bytes = Unpack(archive, entry);
    auto array = bytes ? ParseNpy(*bytes) : std::unexpected("is damaged");
    if (!array) return refuse(fmt::format("cannot be used, since its array {} {}", Quoted(name), array.error()));
    arrays.insert_or_assign(name, std::move(*array));
  }
  if (arrays.empty()) return refuse("holds no array");
  return arrays;
}

}  // namespace whittle::numpy
