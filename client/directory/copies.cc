#include "client/directory/copies.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "client/files/publication.h"

namespace whittle::client {
namespace {

using NamedData = std::map<std::string, std::shared_ptr<const File>>;

File OpenFolder(const fs::path& folder) {
  return {open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), 0, folder};
}

// The data files that the copy must bring along. It must not find another model's under any other name that it has.
Result<NamedData> GatherData(const DirectoryContents& contents, InputFiles& source, const fs::path& from,
                             const fs::path& to) {
  NamedData own;
  std::set<std::string> locations;
  for (const DataRange& range : source.OpenAllData()) locations.insert(range.location);
  for (const std::string& location : locations) {
    const fs::path original = DataPathOf(from, location);
    const fs::path copy = DataPathOf(to, location);
    if (contents.IsOnlyData(original)) {
      own[fs::path(location).lexically_normal()] = WHITTLE_TRY(source.OpenData(location));
      continue;
    }
    const auto file = File::OpenForReading(original, "");
    const bool is_right = file && IsTaken(copy) ? HaveSameBytes(**file, copy) : !IsTaken(copy);
    if (!is_right) return CannotWrite(to, "a file that is there would pass for its data; write to a folder of its own");
  }
  return own;
}

}  // namespace

Result<> MakeFolderLike(const fs::path& from, const fs::path& to) {
  std::error_code error;
  const bool is_new = fs::create_directories(to, error);
  errno = error.value();
  if (error) return FailFromErrno("create the folder", to.string());
  return is_new ? Access::Of(OpenFolder(from)).GrantTo(OpenFolder(to)) : Result<>();
}

Result<int> CopyWithData(Publisher& publisher, const DirectoryContents& contents, const fs::path& from,
                         const fs::path& to, bool yields) {
  if (yields && IsTaken(to)) return 0;
  InputFiles source = WHITTLE_TRY(InputFiles::Open(from));
  const NamedData data =
      contents.RangesOf(from).empty() ? NamedData() : WHITTLE_TRY(GatherData(contents, source, from, to));
  Publication::Terms terms{.destination = to, .sources = &source, .yields = yields};
  for (const std::shared_ptr<const File>& file : source.files()) terms.access.Narrow(Access::Of(*file));
  const auto publication = WHITTLE_TRY(Publication::Begin(publisher, std::move(terms)));
  WHITTLE_TRY(publication->main_file()->AppendRange(*source.model(), 0, source.model()->size()));
  for (const auto& [name, file] : data)
    WHITTLE_TRY(WHITTLE_TRY(publication->CreateData(name))->AppendRange(*file, 0, file->size()));
  WHITTLE_TRY(publication->Commit());
  return 1 + static_cast<int>(data.size());
}

Result<> CopyEdited(Publisher& publisher, const fs::path& from, const fs::path& to,
                    const std::function<Result<std::string>(const std::string& text)>& edit) {
  const InputFiles source = WHITTLE_TRY(InputFiles::Open(from));
  const std::string text = WHITTLE_TRY(edit(WHITTLE_TRY(source.model()->Read(0, source.model()->size()))));
  const auto publication = WHITTLE_TRY(
      Publication::Begin(publisher, {.destination = to, .access = Access::Of(*source.model()), .sources = &source}));
  WHITTLE_TRY(publication->main_file()->Append(text));
  return publication->Commit();
}

}  // namespace whittle::client
