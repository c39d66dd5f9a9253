#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "core/base/error.h"
#include "core/base/file.h"

struct evp_md_ctx_st;

namespace whittle {

class Sha256 {
 public:
  Sha256();

  void Add(std::string_view data);
  Result<> Add(const File& file, int64_t offset, int64_t length, const std::stop_token& stop_token = {});
  // In lower-case hex. Call it once.
  std::string Finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

Result<std::string> Sha256Of(const File& file, const std::stop_token& stop_token = {});

}  // namespace whittle
