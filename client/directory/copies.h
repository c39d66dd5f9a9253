// The files of a folder run that are not optimized.
#pragma once

#include <functional>

#include "client/directory/contents.h"

namespace whittle::client {

// As closed to others as `from`. Nothing happens if it exists.
Result<> MakeFolderLike(const fs::path& from, const fs::path& to);

// Copies a file and, if it is a model, those of its data files that are DirectoryContents::IsOnlyData. The others must
// have been copied before. A copy that `yields` never lands on a file that is there. Gives the number of files.
Result<int> CopyWithData(Publisher& publisher, const DirectoryContents& contents, const fs::path& from,
                         const fs::path& to, bool yields);

// Copies a small text file, with what `edit` makes of its text.
Result<> CopyEdited(Publisher& publisher, const fs::path& from, const fs::path& to,
                    const std::function<Result<std::string>(const std::string& text)>& edit);

}  // namespace whittle::client
