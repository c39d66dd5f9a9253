// The parts of the load test. Each starts servers of its own on loopback.
#pragma once

#include <cstdint>
#include <string>

#include "tests/service/fixtures.h"

namespace whittle::test {

// Prints findings, and remembers whether any missed its goal.
class Scorecard {
 public:
  static void Note(const std::string& what, const std::string& value);
  void Check(const std::string& what, const std::string& value, bool is_met, const std::string& goal);
  void CheckPeakMemory(Server& server);
  int misses() const { return misses_; }

 private:
  int misses_ = 0;
};

void Soak(Scorecard& card);
void MeasureFairness(Scorecard& card);
void MeasureCancellation(Scorecard& card);
void MeasureScaling(Scorecard& card);
void MeasureLatency(Scorecard& card);
void MeasureStreaming(Scorecard& card);

// Serves as a plain gRPC server that sends back as many bytes as it gets, and prints its address.
void ServeEcho();

}  // namespace whittle::test
