// write-graphs FIRST COUNT FOLDER: writes the random graphs of those seeds, each as SEED.onnx.

#include <fmt/format.h>

#include <cstdlib>

#include "tests/property/graph_writer.h"
#include "tests/property/hazard_writer.h"
#include "tests/support/files.h"
#include "tests/support/models.h"

int main(int count, char** arguments) try {
  using namespace whittle::test;
  if (count != 4) return EXIT_FAILURE;
  const unsigned first = std::stoul(arguments[1]);
  const unsigned end = first + std::stoul(arguments[2]);
  for (unsigned seed = first; seed < end; ++seed) {
    const std::string text = seed % 3 == 0 ? HazardGraph(seed) : RandomGraph(seed);
    WriteFile(fs::path(arguments[3]) / fmt::format("{}.onnx", seed), ParseModel(text).SerializeAsString());
  }
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return EXIT_FAILURE;
}
