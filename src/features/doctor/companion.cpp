#include "features/doctor/companion.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <future>

#include "core/base/scanning.hpp"

namespace opkit::doctor {

Companion::Companion(const std::string& leash, const std::function<void(const CallSettings&)>& call)
    : leash_(Fd::open(leash, O_RDONLY)) {
  flock(leash_.get(), LOCK_EX);
  std::promise<std::string> offering;
  auto offered = offering.get_future();
  thread_ = std::thread([call, offering = std::move(offering)]() mutable {
    std::string line;
    call({.on_output = [&](Stream stream, std::string_view bytes) {
      if (stream != Stream::out || line.ends_with('\n')) return true;
      line += bytes;
      if (line.ends_with('\n')) offering.set_value(line.substr(0, line.size() - 1));
      return true;
    }});
    if (!line.ends_with('\n')) offering.set_value("");
  });
  offers_ = offered.get();
}

Companion::~Companion() {
  flock(leash_.get(), LOCK_UN);
  thread_.join();
}

std::string Companion::target(Offer offer) const {
  std::string_view rest = offers_;
  for (int skipped = 0; skipped < static_cast<int>(offer); ++skipped) take_until(rest, '\t');
  return std::string(take_until(rest, '\t'));
}

}  // namespace opkit::doctor
