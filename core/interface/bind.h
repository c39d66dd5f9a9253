// Carries out --bind.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "core/api/options.h"
#include "core/base/file.h"
#include "core/ir/model.h"

namespace whittle {

using OpenAttachment = std::function<Result<std::shared_ptr<const File>>(const std::string& name)>;

// Makes constants of these inputs, before anything is inferred.
Result<> Bind(Model& model, std::span<const Binding> bindings, const OpenAttachment& open);

}  // namespace whittle
