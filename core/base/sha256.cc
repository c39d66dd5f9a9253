#include "core/base/sha256.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>

#include "core/base/cancellation.h"

namespace whittle {

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  WHITTLE_CHECK(context_ && EVP_DigestInit(context_.get(), EVP_sha256()) == 1);
}

void Sha256::Add(std::string_view data) { EVP_DigestUpdate(context_.get(), data.data(), data.size()); }

std::string Sha256::Finish() {
  std::array<unsigned char, 32> digest{};
  EVP_DigestFinal(context_.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

Result<> Sha256::Add(const File& file, int64_t offset, int64_t length, const std::stop_token& stop_token) {
  constexpr int64_t kBlockBytes = int64_t{1} << 16;
  for (const int64_t end = offset + length; offset < end; offset += kBlockBytes) {
    WHITTLE_TRY(CheckNotCancelled(stop_token));
    Add(WHITTLE_TRY(file.Read(offset, std::min(kBlockBytes, end - offset))));
  }
  return {};
}

Result<std::string> Sha256Of(const File& file, const std::stop_token& stop_token) {
  Sha256 digest;
  WHITTLE_TRY(digest.Add(file, 0, file.size(), stop_token));
  return digest.Finish();
}

}  // namespace whittle
