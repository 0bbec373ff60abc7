// The one call into Catch2's runner, which is slow to compile and so is built once for every main().
#pragma once

int run_catch_session(int argc, char** argv);
