#include "client/result_files.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <random>
#include <ranges>
#include <set>

#include "core/base/options.h"
#include "core/base/text.h"

namespace whittle::client {
namespace {

namespace fs = std::filesystem;

// Guards the lists of all instances.
struct Registry {
  std::mutex mutex;
  std::set<ResultFiles*> instances;
};

Registry& TheRegistry() {
  static Registry registry;
  return registry;
}

std::unexpected<Error> Refuse(const fs::path& path, std::string_view fault) {
  return Fail(Reason::kOptionInvalid, fmt::format("cannot write {}: {}", Quoted(path.string()), fault));
}

}  // namespace

ResultFiles::ResultFiles(const InputFiles& inputs) : inputs_(inputs) {
  const std::scoped_lock lock(TheRegistry().mutex);
  TheRegistry().instances.insert(this);
}

ResultFiles::~ResultFiles() {
  const std::scoped_lock lock(TheRegistry().mutex);
  Discard();
  TheRegistry().instances.erase(this);
}

Result<> ResultFiles::Check(const fs::path& destination) const {
  std::error_code ignored;
  const fs::file_status status = fs::status(destination, ignored);
  if (destination == "-") return Refuse(destination, "a model cannot go to standard output; give the name of a file");
  if (!destination.has_filename() || (fs::exists(status) && !fs::is_regular_file(status))) {
    return Refuse(destination, "it is a folder or a device; give the name of a file");
  }
  if (!fs::is_directory(FolderOf(destination), ignored))
    return Refuse(destination, "its folder does not exist; create it first");
  if (inputs_.Includes(destination))
    return Refuse(destination, "it is a file of the input; write the result somewhere else");
  if (std::ranges::contains(staged_, destination, &Staged::destination)) {
    return Refuse(destination, "two files of the result would have this name; give the output another");
  }
  return access(FolderOf(destination).c_str(), W_OK) == 0 ? Result<>() : FailFromErrno("write", destination.string());
}

Result<std::shared_ptr<File>> ResultFiles::Create(const fs::path& destination) {
  const std::scoped_lock lock(TheRegistry().mutex);
  WHITTLE_TRY(MakeFolder(FolderOf(destination)));
  WHITTLE_TRY(Check(destination));
  std::random_device random;
  const fs::path temporary = FolderOf(destination) / fmt::format(".whittle-{:08x}{:08x}", random(), random());
  std::shared_ptr<File> file = WHITTLE_TRY(File::Create(temporary, destination));
  staged_.push_back({.temporary = temporary, .destination = destination});
  return file;
}

Result<std::shared_ptr<File>> ResultFiles::CreateForJob(const std::string& name, const fs::path& output) {
  if (name == kResultModelName) return Create(output);
  const fs::path destination = output.parent_path() / name;
  // The user did not choose this name, so a file that has it may go only together with its model.
  std::error_code ignored;
  if (name != output.filename().string() + ".data" && fs::exists(destination, ignored) &&
      !fs::exists(output, ignored) && !inputs_.Includes(destination)) {
    return Refuse(destination,
                  "another model may need the file that is there; write the result to a folder of its own");
  }
  return Create(destination);
}

Result<> ResultFiles::Commit() {
  const std::scoped_lock lock(TheRegistry().mutex);
  for (; !staged_.empty(); staged_.pop_back()) {
    const Staged& file = staged_.back();
    if (std::rename(file.temporary.c_str(), file.destination.c_str()) != 0)
      return FailFromErrno("write", file.destination.string());
  }
  new_folders_.clear();
  return {};
}

void ResultFiles::AbandonAll() {
  TheRegistry().mutex.lock();
  for (ResultFiles* instance : TheRegistry().instances) instance->Discard();
}

Result<> ResultFiles::MakeFolder(const fs::path& folder) {
  fs::path partial;
  for (const fs::path& part : folder) {
    partial /= part;
    std::error_code ignored;
    if (fs::exists(partial, ignored)) continue;
    if (mkdir(partial.c_str(), 0777) != 0) return FailFromErrno("create", partial.string());
    new_folders_.push_back(partial);
  }
  return {};
}

void ResultFiles::Discard() {
  for (const Staged& file : staged_) unlink(file.temporary.c_str());
  for (const fs::path& folder : std::views::reverse(new_folders_)) rmdir(folder.c_str());
}

}  // namespace whittle::client
