#include "server/sandbox/grants.h"

#include <absl/strings/str_split.h>
#include <glob.h>
#include <link.h>

#include <fstream>
#include <set>

#include "core/base/environment.h"

namespace whittle::server {
namespace {

namespace fs = std::filesystem;
using Paths = std::set<fs::path>;
using Use = Grant::Use;

Paths Matching(const fs::path& pattern) {
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);
  Paths paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

// An empty or relative entry would mean the folder that the server was started in.
Paths PathsIn(const char* variable) {
  Paths paths;
  for (const std::string_view entry : absl::StrSplit(EnvironmentVariable(variable), ':')) {
    if (entry.starts_with('/')) paths.emplace(entry);
  }
  return paths;
}

Paths PathsListedIn(const Paths& files) {
  Paths paths;
  for (const fs::path& file : files) {
    std::ifstream lines(file);
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with('/')) paths.emplace(line.substr(0, line.find_last_not_of(" \r") + 1));
    }
  }
  return paths;
}

Paths LoadedLibraries() {
  Paths paths;
  const auto note = [](dl_phdr_info* library, size_t /*size*/, void* found) {
    if (library->dlpi_name[0] == '/') static_cast<Paths*>(found)->insert(fs::weakly_canonical(library->dlpi_name));
    return 0;
  };
  dl_iterate_phdr(note, &paths);
  return paths;
}

class GrantList {
 public:
  // What the dynamic loader may look into, for whittle-runtime or for a driver.
  void AddLibraries() {
    Add({"/etc/ld.so.cache", "/lib", "/lib64", "/usr/lib", "/usr/lib64"}, Use::kRead);
    Add(PathsListedIn(Matching("/etc/ld.so.conf.d/*.conf")), Use::kRead);
    Add(PathsIn("LD_LIBRARY_PATH"), Use::kRead);
    for (const fs::path& library : libraries_) {
      Add({library.parent_path()}, Use::kRead);
      if (library.filename().string().starts_with("ld-")) Add({library}, Use::kRun);
    }
  }

  void AddRuntime() {
    const fs::path programs = fs::read_symlink("/proc/self/exe").parent_path();
    Add({programs / "whittle-runtime"}, Use::kRun);
    Add({programs / "../lib/whittle"}, Use::kRead);
  }

  // What tells of the processor, which decides ONNX Runtime's kernels, and of the devices.
  void AddMachine() {
    Add({"/proc/self", "/proc/cpuinfo", "/proc/meminfo", "/sys/devices", "/sys/bus/pci", "/dev/urandom"}, Use::kRead);
    Add({"/dev/null"}, Use::kDevice);
  }

  void AddGpus() {
    Add({"/dev/dri", "/dev/kfd", "/dev/dxg"}, Use::kDevice);
    Add({"/sys/class/drm", "/sys/class/kfd"}, Use::kRead);
    if (!HasNvidiaDriver()) return;
    Add(Matching("/dev/nvidia*"), Use::kDevice);
    Add(Matching("/sys/module/nvidia*"), Use::kRead);
    Add({"/proc/driver/nvidia", "/proc/devices", "/proc/modules", "/proc/sys/vm/mmap_min_addr"}, Use::kRead);
    // The driver names its threads.
    Add({"/proc/self/task"}, Use::kDevice);
  }

  void AddDrivers() {
    Paths vendors = PathsIn("OCL_ICD_VENDORS");
    vendors.merge(PathsIn("OPENCL_VENDOR_PATH"));
    vendors.emplace("/etc/OpenCL/vendors");
    for (const fs::path& library : libraries_) {
      if (library.filename().string().starts_with("libOpenCL."))
        vendors.insert(PrefixOf(library) / "etc/OpenCL/vendors");
    }
    Paths entries;
    for (const fs::path& vendor : vendors)
      entries.merge(vendor.extension() == ".icd" ? Paths{vendor} : Matching(vendor / "*.icd"));
    Add(vendors, Use::kRead);
    Add(entries, Use::kRead);
    for (const fs::path& driver : PathsListedIn(entries)) {
      Add({driver.parent_path()}, Use::kRead);
      AddKernelCompiler(PrefixOf(driver));
    }
    if (entries.empty()) return;
    AddKernelCompiler("/usr");
    for (const fs::path& folder : PathsIn("PATH")) Add({folder / "ld"}, Use::kRun);
  }

  void Add(const Paths& paths, Use use) {
    for (const fs::path& path : paths) grants_.push_back({.path = path, .use = use});
  }

  const std::vector<Grant>& grants() const { return grants_; }

 private:
  static fs::path PrefixOf(const fs::path& library) { return library.parent_path().parent_path(); }

  // PoCL compiles a kernel with Clang's library, and runs the linker.
  void AddKernelCompiler(const fs::path& prefix) {
    Add({prefix / "share/pocl"}, Use::kRead);
    Add(Matching(prefix / "bin/*-linux-gnu.cfg"), Use::kRead);
    Add(Matching(prefix / "bin/*-linux-gnu-ld"), Use::kRun);
  }

  Paths libraries_ = LoadedLibraries();
  std::vector<Grant> grants_;
};

}  // namespace

bool HasNvidiaDriver() { return fs::exists("/dev/nvidiactl"); }

std::vector<Grant> GrantsForWorker(const fs::path& own_folder) {
  GrantList list;
  list.AddLibraries();
  list.AddRuntime();
  list.AddMachine();
  list.AddGpus();
  list.AddDrivers();
  list.Add({own_folder}, Use::kOwn);
  return list.grants();
}

}  // namespace whittle::server
