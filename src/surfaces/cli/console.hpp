#pragma once

#include <string_view>

#include "opkit/call.hpp"

// The process's standard streams. Use them from one thread.
namespace opkit::cli {

/// Call first. Fills closed standard descriptors, so that no file takes their place, and makes a failed
/// write an error in place of a signal.
void prepare_console();

/// False once the stream has failed. After a stopping signal it does not wait for a stalled reader.
bool print(Stream stream, std::string_view bytes);

/// opkit's own words: on stderr, made printable, and starting on a fresh line.
void say(std::string_view text);

/// The errno with which the stream failed (EINTR where it was given up), or 0.
int print_error(Stream stream);

/// Whether a person can be asked: stdin and stderr are terminals.
bool can_ask();

/// Asks a question that only "y" or "yes" accepts.
bool confirm(std::string_view question);

}  // namespace opkit::cli
