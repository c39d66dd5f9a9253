#include "server/spool.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <cerrno>

#include "core/base/text.h"
#include "server/config.h"

namespace whittle::server {
namespace {

// Another process writes it, so File::size does not know.
int64_t SizeOnDisk(const File& file) {
  struct stat status{};
  return fstat(file.descriptor(), &status) == 0 ? status.st_size : 0;
}

}  // namespace

JobFiles JobFiles::Adopt(const Descriptors& descriptors) {
  const auto adopt = [](int descriptor) { return std::make_shared<File>(descriptor, 0, "scratch file"); };
  return {.upload = adopt(descriptors[0]), .scratch = adopt(descriptors[1]), .result = adopt(descriptors[2])};
}

std::shared_ptr<File> Parts::Next(const std::string& name, int64_t size, int64_t room) {
  const int64_t start = (end_ + kAlignment - 1) / kAlignment * kAlignment;
  end_ = start + room;
  return std::make_shared<File>(*whole_, start, size, name);
}

Result<std::shared_ptr<JobSpace>> JobSpace::Create(const std::string& folder, Quota& spool,
                                                   const std::shared_ptr<Tenant>& tenant, int64_t declared_bytes) {
  auto space = std::make_shared<JobSpace>(spool, tenant);
  WHITTLE_TRY(space->CheckCouldFit(declared_bytes));
  for (auto* file : {&space->files_.upload, &space->files_.scratch, &space->files_.result}) {
    Result<std::shared_ptr<File>> created = File::CreateScratch(folder);
    if (!created && (errno == EMFILE || errno == ENFILE))
      return Fail(Reason::kQueueFull, "the server has as many files open as it may (ulimit -n); try again shortly");
    *file = WHITTLE_TRY(std::move(created));
  }
  return space;
}

Result<> JobSpace::Recount() { return Hold(upload_bytes_ + SizeOnDisk(*files_.scratch) + SizeOnDisk(*files_.result)); }

Result<> JobSpace::KeepOnlyResult(bool needs_upload) {
  if (!needs_upload) {
    WHITTLE_TRY(files_.upload->Truncate(0));
    upload_bytes_ = 0;
  }
  WHITTLE_TRY(files_.scratch->Truncate(0));
  return Recount();
}

int64_t JobSpace::SpareFor(int64_t bytes) const { return bytes > 2 * kLargeUploadBytes ? spool_.limit() / 16 : 0; }

Result<> JobSpace::CheckCouldFit(int64_t bytes) const {
  if (bytes <= spool_.limit() - SpareFor(bytes)) return {};
  return Fail(
      Reason::kModelTooLarge,
      fmt::format("the job needs {} of disk, and one job cannot get that much of the server's --max-spool of {}; "
                  "raise it",
                  FormatBytes(bytes), FormatBytes(spool_.limit())));
}

Result<> JobSpace::Hold(int64_t bytes) {
  WHITTLE_TRY(CheckCouldFit(bytes));
  if (share_.Resize(bytes, SpareFor(bytes))) return {};
  return Fail(Reason::kSpoolFull,
              fmt::format("the job needs {} of disk, and other jobs hold too much of the server's --max-spool of {}; "
                          "try again later",
                          FormatBytes(bytes), FormatBytes(spool_.limit())));
}

}  // namespace whittle::server
