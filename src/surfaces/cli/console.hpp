#pragma once

#include <stop_token>
#include <string>
#include <string_view>

#include "opkit/call.hpp"
#include "opkit/outcome.hpp"

// The process's stopping signals and its standard streams. Use the streams from one thread.
namespace opkit::cli {

/// From now on INT, TERM and HUP request a stop on the token and no longer end the process.
/// The request comes from a signal handler, so poll the token: never give it a `std::stop_callback`.
std::stop_token stop_on_signals();

/// For code that may never look at the token: three seconds after one of those signals, the process
/// writes `last_words` to stderr and exits as `cancelled`. Call it once, before `stop_on_signals`.
void exit_if_stop_is_ignored(std::string last_words);

/// What such a signal does, for a handler that has taken its place.
void note_stop_signal(int number);

/// The first of those signals to have come, or 0.
int stopping_signal();

/// Call first. Fills closed standard descriptors, so that no file takes their place, and makes a failed
/// write an error in place of a signal.
void prepare_console();

/// From now on only `print` reaches standard output. What other code writes there goes to stderr.
void reserve_stdout();

/// False once the stream has failed. After a stopping signal it does not wait for a stalled reader.
bool print(Stream stream, std::string_view bytes);

/// opkit's own words: on stderr, made printable, and starting on a fresh line.
void say(std::string_view text);

/// At a terminal: takes back the unfinished line.
void erase_stderr_line();

/// The errno with which the stream failed (EINTR where it was given up), or 0.
int print_error(Stream stream);

/// Whether a person can be asked: stdin and stderr are terminals.
bool can_ask();

/// Asks a question that only "y" or "yes" accepts.
bool confirm(std::string_view question);

/// Reads one line from the terminal on standard input without showing it. A stopping signal is
/// `cancelled`, and the terminal is left as it was found.
Result<std::string> ask_hidden(std::string_view prompt);

}  // namespace opkit::cli
