// The main() of tests that need MPI. Every rank runs every test case, in the same order.
#include <mpi.h>

#include <vector>

#include "support/session.hpp"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  // Catch2 3 shuffles by default, and differently on each rank.
  char option[] = "--order", declared[] = "decl";
  std::vector<char*> arguments(argv, argv + argc);
  arguments.insert(arguments.end(), {option, declared});
  const int status = run_catch_session(static_cast<int>(arguments.size()), arguments.data());
  MPI_Finalize();
  return status;
}
