// Chooses the names of a result's data files, before its job, since they are written into the model.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "client/client.h"
#include "client/files/publisher.h"

namespace whittle::client {

struct DataNames {
  // The request's, with `weights` and `data_file_name` settled.
  v1::Options options;
  // Why the data files cannot have the names that were due. Empty if they can.
  std::string renaming;
};

struct DataNamesRequest {
  const Request& request;
  const std::vector<DataRange>& input_ranges;
  // If the request names none. By default it is the output's name, with ".data" added.
  std::string due_name;
  // Without this, --weights same is refused where a name is taken, and does not give way to one new file.
  bool may_give_way = false;
  // Why the run needs a name, relative to the output's folder, for something else. Optional.
  std::function<std::string(const std::string& name)> find_claim;
};

Result<DataNames> ChooseDataNames(Publisher& publisher, const DataNamesRequest& asked);

// A caller's scripts, and transformers.js, may count on the usual names.
void WarnOfRenaming(const DataNames& names, v1::Summary& summary);

}  // namespace whittle::client
