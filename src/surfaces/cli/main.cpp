#include <algorithm>

#include "features/doctor/probe.hpp"
#include "features/shell/inner_link.hpp"
#include "features/shell/stand_in_client.hpp"
#include "sandbox/keeper/keeper.hpp"
#include "sandbox/keeper/protocol.hpp"
#include "surfaces/cli/command.hpp"
#include "surfaces/cli/console.hpp"
#include "surfaces/cli/inside.hpp"
#include "surfaces/cli/model_flags.hpp"

int main(int argc, char** argv) {
  using namespace opkit;
  if (const auto code = shell::run_as_stand_in(argv)) return *code;
  cli::prepare_console();
#ifdef OPKIT_WITH_CURL
  cli::provide_transport(curl_transport);
#endif
  try {
    if (argc > 1 && argv[1] == doctor::probe_word) doctor::run_probe(Strings(argv + 2, argv + argc));
    if (argc == 2 && argv[1] == keeper::program_word) keeper::run();
    if (const auto code = cli::run_as_client(Strings(argv, argv + argc))) return *code;
    keeper::allow_starting();
    if (argc == 2 && argv[1] == shell::attendant_word) return cli::attend_client();
    return cli::run_command_line(Strings(argv + std::min(argc, 1), argv + argc));
  } catch (...) {
    cli::print(Stream::err, "opkit: internal: the result could not be written\n");
    return traits(Outcome::internal).exit_code;
  }
}
