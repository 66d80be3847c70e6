#include "sandbox/keeper/link.hpp"

#include <poll.h>

#include "sandbox/keeper/keeper.hpp"
#include "sandbox/keeper/protocol.hpp"
#include "sandbox/os/messages.hpp"

namespace opkit::keeper {
namespace {

tl::unexpected<Error> no_answer() {
  return fail(Outcome::unavailable, "the shared sandbox's keeper does not answer: " + error_text(errno),
              "`opkit sandbox stop` ends it");
}

}  // namespace

Result<Link> Link::open(const Context& context, SandboxLevel most, Starting starting) {
  constexpr int most_tries = 4;  // One that was just leaving closes the connection.
  const std::string path = socket_path(context, most);
  const std::string own_mounts = mount_scope();
  Link link;
  std::optional<Message> greeting;
  for (int tries = 1;; ++tries) {
    link.socket_ = connect_for_messages(path);
    if (link.socket_) greeting = receive_message(link.socket_, patience_ms);
    if (greeting) break;
    if (errno == ETIMEDOUT || tries == most_tries) return no_answer();
    if (starting == Starting::never || !can_start()) return fail(Outcome::not_found, "no keeper runs");
    if (auto begun = start(context, most); !begun) return fail(begun.error());
  }
  auto& [words, lent] = *greeting;
  link.loopback_ = words.back();
  link.sees_same_mounts_ = words.at(1) == own_mounts;
  if (!lent.empty()) link.joining_.first_process = std::move(lent[0]);
  for (std::size_t i = 1; i < lent.size() && link.sees_same_mounts_; ++i)
    link.joining_.views.push_back({words.at(i + 1), std::move(lent[i])});
  return link;
}

std::optional<Strings> Link::watched_answers(const ScannedTree& tree, const SecretFiles& secret_files) {
  Strings question{scan, tree.root, std::to_string(tree.depth), secret_files.root};
  question.insert(question.end(), secret_files.patterns.begin(), secret_files.patterns.end());
  if (!sees_same_mounts_ || is_over_ || !send_message(socket_, question)) return std::nullopt;
  const auto answer = receive_message(socket_, patience_ms);
  is_over_ = !answer || answer->words.at(0) == stop;
  if (is_over_ || answer->words[0] != found) return std::nullopt;
  return Strings(answer->words.begin() + 1, answer->words.end());
}

void Link::note_start(const std::string& call_id, const Child& child) {
  membership_ = child.membership();
  Strings words{started, call_id, std::to_string(membership_.supervisor)};
  std::vector<int> descriptors;
  if (membership_.mark) descriptors.push_back(membership_.mark.get());
  const auto view = sees_same_mounts_ && membership_.mark ? child.view_to_keep() : std::nullopt;
  if (view && view->mounts) {
    words.push_back(view->signature);
    descriptors.push_back(view->mounts.get());
  }
  send_message(socket_, words, descriptors);
}

void Link::note_end(bool was_supervised) {
  if (!was_supervised) end_processes_of(membership_);
  send_message(socket_, {ended});
}

bool Link::is_over() {
  pollfd news{socket_.get(), POLLIN, 0};
  return is_over_ = is_over_ || poll(&news, 1, 0) > 0;
}

Result<std::map<std::string, Membership>> Link::running_calls() {
  std::map<std::string, Membership> calls;
  if (!send_message(socket_, {list})) return no_answer();
  while (auto message = receive_message(socket_, patience_ms)) {
    if (message->words.at(0) != started) return calls;
    calls[message->words.at(1)] = {parse_number<pid_t>(message->words.at(2)).value_or(0),
                                   message->descriptors.empty() ? Fd() : std::move(message->descriptors[0])};
  }
  return no_answer();
}

}  // namespace opkit::keeper
