#include <algorithm>

#include "cli/console.hpp"
#include "cli/dispatch.hpp"

int main(int argc, char** argv) {
  using namespace opkit;
  cli::prepare_console();
  try {
    return cli::run_command_line(Strings(argv + std::min(argc, 1), argv + argc));
  } catch (...) {
    cli::print(Stream::err, "opkit: internal: the result could not be written\n");
    return traits(Outcome::internal).exit_code;
  }
}
