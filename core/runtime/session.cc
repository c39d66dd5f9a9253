#include "core/runtime/session.h"

namespace whittle::runtime {

Result<RunResult<Session>> Session::Load(ModelFiles files, SessionOptions options) {
  Session session(std::move(files), std::move(options));
  return WHITTLE_TRY(session.Start()).transform([&] { return std::move(session); });
}

Result<RunResult<>> Session::Start() {
  process_ = WHITTLE_TRY(Process::Start(options_.stop_token));
  return process_->Load(files_, options_);
}

Result<RunResult<std::vector<OutputValue>>> Session::Run(const Feeds& feeds, const std::vector<std::string>& outputs,
                                                         Scratch* scratch) {
  if (RunResult<> loaded = process_->is_alive() ? RunResult<>() : WHITTLE_TRY(Start()); !loaded)
    return RunResult<std::vector<OutputValue>>(std::unexpect, std::move(loaded).error());
  return process_->Run(feeds, outputs, scratch);
}

}  // namespace whittle::runtime
