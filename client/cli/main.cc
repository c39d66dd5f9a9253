#include "client/cli/commands.h"

int main(int count, char** words) { return whittle::cli::Main(count, words, whittle::AllPasses()); }
