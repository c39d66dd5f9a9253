// The steps that a job and its verification both take.
#pragma once

#include "core/job/job.h"
#include "core/onnx/export.h"
#include "core/runtime/types.h"

namespace whittle {

// Cuts a fresh import of the job's model and binds its inputs, as far as the options ask for that.
Result<> SetInterface(Model& model, const Job& job);

// The job's model, imported afresh and given that interface.
Result<ImportedModel> ImportCut(const Job& job);

// The files that `create` makes for the model, with their contents written.
using NamedFiles = std::vector<std::pair<std::string, std::shared_ptr<const File>>>;
Result<NamedFiles> WriteFiles(const EncodedModel& encoded, const decltype(Job::create_file)& create,
                              const std::stop_token& stop_token);

// The same, at the end of the scratch file.
Result<NamedFiles> WriteToScratch(const EncodedModel& encoded, const Job& job);

// Outside the model's file, weights need not be parsed.
Result<EncodedModel> EncodeForRuntime(const Model& model);

runtime::ModelFiles AsModelFiles(const NamedFiles& files);

}  // namespace whittle
