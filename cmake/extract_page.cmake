# Turns the ```cpp blocks of the Markdown file PAGE into the program OUTPUT.
#
# Blocks run in order in one main(), so later ones see earlier names. A block that opens with `// At namespace scope`
# goes before main(). #include lines move to the top, and #line makes errors point into the page.
cmake_minimum_required(VERSION 3.20)
file(READ ${PAGE} rest)
string(PREPEND rest "\n")
set(line 0)

# Moves the text up to and including `marker` from `rest` into `taken`, counting its lines.
macro(take_through marker)
  string(FIND "${rest}" "${marker}" position)
  if(position EQUAL -1)
    message(FATAL_ERROR "${PAGE}:${line}: the code block is not closed")
  endif()
  string(SUBSTRING "${rest}" 0 ${position} taken)
  string(LENGTH "${taken}${marker}" position)
  string(SUBSTRING "${rest}" ${position} -1 rest)
  string(REGEX REPLACE "[^\n]" "" newlines "${taken}${marker}")
  string(LENGTH "${newlines}" count)
  math(EXPR line "${line} + ${count}")
endmacro()

while(rest MATCHES "\n *```cpp")
  take_through("${CMAKE_MATCH_0}")
  set(fence_line ${line})
  take_through("```")
  string(REGEX MATCHALL "\n *#include [<\"][^>\"]*[>\"]" block_includes "${taken}")
  string(APPEND includes ${block_includes})
  string(REGEX REPLACE "\n *#include [^\n]*" "\n" code "${taken}")
  if(code MATCHES "^\n *// At namespace scope")
    string(APPEND declarations "#line ${fence_line} \"${PAGE}\"\n${code}\n")
  else()
    string(APPEND statements "#line ${fence_line} \"${PAGE}\"\n${code}\n")
  endif()
endwhile()

file(WRITE ${OUTPUT} "#undef NDEBUG
#include <pullback/pullback.hpp>
#include <Eigen/Dense>
#include <cassert>
#include <iostream>${includes}
namespace pb = pullback;
${declarations}
int main() {
${statements}
}
")
