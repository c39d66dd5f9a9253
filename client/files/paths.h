#pragma once

#include <sys/types.h>

#include <compare>
#include <filesystem>
#include <optional>
#include <string>

namespace whittle::client {

namespace fs = std::filesystem;

// The folder that holds a file: "." for a bare name.
fs::path FolderOf(const fs::path& file);

// Absolute, with every link followed as far as the path exists.
fs::path Resolved(const fs::path& path);
// The same for the folder alone, so that it still names a link.
fs::path EntryOf(const fs::path& file);

// Both paths must be resolved.
bool IsUnder(const fs::path& file, const fs::path& folder);

// A link that leads nowhere counts.
bool IsTaken(const fs::path& path);

// By its extension.
bool IsModelFile(const fs::path& file);

// Whether the way from a resolved folder to a file of this relative name stays inside it, through no link and no file.
bool LeadsStraightDown(const fs::path& folder, const std::string& name);

struct FileId {
  auto operator<=>(const FileId&) const = default;

  dev_t device = 0;
  ino_t inode = 0;
};

// Of what the path leads to.
std::optional<FileId> IdOf(const fs::path& path);

// The inode, size and time of the last write of an entry, as text. Empty if there is none.
std::string StampOf(const fs::path& path);

}  // namespace whittle::client
