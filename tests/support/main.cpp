#include "support/session.hpp"

int main(int argc, char** argv) { return run_catch_session(argc, argv); }
