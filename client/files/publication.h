#pragma once

#include <memory>
#include <string>
#include <vector>

#include "client/files/access.h"
#include "client/files/input_files.h"
#include "client/files/site.h"
#include "client/files/staging.h"

namespace whittle::client {

// False too if one cannot be read.
bool HaveSameBytes(const File& file, const fs::path& other);

// The one way in which a file gets onto the user's disk: a model with its data files, a copy or a report. At every
// instant the destination is the old file or the new one, whole and with its own data. If this is not committed,
// nothing of it stays.
class Publication {
 public:
  struct Terms {
    fs::path destination;
    Access access;
    // What it is made from, which must not have changed by the commit. They must outlive it.
    const InputFiles* sources = nullptr;
    // The sources are then gone for good, so their successors reach the disk first.
    bool is_in_place = false;
    // If anything has the destination's name by then, the commit does nothing.
    bool yields = false;
  };

  // `publisher` must outlive it.
  static Result<std::unique_ptr<Publication>> Begin(Publisher& publisher, Terms terms);
  Publication(const Publication&) = delete;
  Publication& operator=(const Publication&) = delete;
  ~Publication();

  // The file for the destination itself.
  const std::shared_ptr<File>& main_file() const { return main_; }
  // The name is relative to the destination's folder.
  Result<std::shared_ptr<File>> CreateData(const std::string& name);
  // One of the two, by the name that a job gives it.
  Result<std::shared_ptr<File>> CreateForJob(const std::string& name);
  Result<std::shared_ptr<File>> CreateScratch() const { return staging_->CreateScratch(); }

  Result<> Commit();

 private:
  struct Data {
    std::string name;
    std::string staged_name;
    std::shared_ptr<File> file;
  };

  // A model and its data files, all staged.
  struct Step {
    std::string staged_name;
    std::vector<Data> data;
  };

  Publication(Publisher& publisher, Terms terms);

  Result<std::shared_ptr<File>> Stage(const std::string& staged_name, const std::string& label) const;
  Result<> Flush(const File& file) const;
  Result<> FlushFolder(const fs::path& folder) const;
  // Gives the copy's staged name. A second call does nothing more.
  Result<std::string> CopyForInterimModel(const Data& data) const;
  // False if there is nothing to do.
  Result<bool> CheckDestination(const Publisher::Lock& lock) const;
  // Leaves out the data files that are there already.
  Result<Step> CheckData(const Site& site) const;
  Result<Step> StageInterimModel(const Step& final_step) const;
  Result<> Record(const std::vector<Step>& steps, const Site& site) const;
  Result<> Install(const Step& step, const Publisher::Lock& lock) const;

  Publisher& publisher_;
  Terms terms_;
  fs::path entry_;  // The destination, in its resolved folder.
  fs::path folder_;
  std::unique_ptr<Staging> staging_;
  std::shared_ptr<File> main_;
  std::vector<Data> data_;
};

}  // namespace whittle::client
