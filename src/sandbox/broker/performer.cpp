#include "sandbox/broker/performer.hpp"

#include <unistd.h>

#include "sandbox/broker/caller.hpp"
#include "sandbox/broker/separation.hpp"

namespace opkit::broker {

Performer::Performer(const Setting& setting, Fd root)
    : setting_(setting),
      resolver_(std::move(root), setting.paths.get(),
                setting.separation != nullptr ? &setting.separation->kinship : nullptr),
      gate_(setting, resolver_),
      protected_(setting, resolver_, gate_),
      harmless_(setting),
      read_rules_(setting, gate_, harmless_),
      queries_(setting, resolver_, read_rules_),
      own_umask_(caller_.umask_of(getpid()).value_or(ACCESSPERMS)) {}

Answer Performer::perform(const Request& request) {
  if (!request.path.is_descriptor) just_made_.reset();
  switch (request.operation) {
    case Operation::open: return open(request);
    case Operation::bind: return bind(request);
    case Operation::make_folder:
    case Operation::make_node:
    case Operation::make_link: return Answer::of(make(request));
    case Operation::hard_link: return Answer::of(hard_link(request));
    case Operation::remove: return Answer::of(remove(request));
    case Operation::rename: return Answer::of(rename(request));
    default: return Answer::of(change_metadata(request));
  }
}

void Performer::settle() {
  protected_.settle(false);
  harmless_.settle(false);
}

std::vector<Refusal> Performer::finish() {
  protected_.settle(true);
  harmless_.settle(true);
  return gate_.finish();
}

OrErrno<Ruling> Performer::judge_new(Resolved& place, Creation creation) {
  if (!place) return errno_of(gate_.refuse_unseen(place.error(), creation));
  if (place->status) return errno_of(EEXIST);
  if (place->has_final_slash && creation.kind != EntryKind::folder) return errno_of(ENOENT);
  return gate_.judge(*place, creation);
}

bool Performer::may_change_nameless(const Place& place) const {
  const FileStatus& status = *place.status;
  return status.st_nlink == 0 || !place.path.starts_with('/') ||
         made_nameless_.contains({status.st_dev, status.st_ino});
}

OrErrno<Performer::NewMode> Performer::new_mode(const Request& request) {
  return caller_.umask_of(request.thread).map([&](mode_t mask) {
    const mode_t resulting = request.mode & ~mask;
    // With the same umask the kernel does it all, and also knows when a default ACL overrules it.
    return mask == own_umask_ ? NewMode{request.mode, 0, resulting}
                              : NewMode{resulting, resulting & own_umask_, resulting};
  });
}

void Performer::add_to_mode(const Fd& file, mode_t missing) {
  FileStatus status{};
  if (missing != 0 && fstat(file.get(), &status) == 0 && !S_ISLNK(status.st_mode))
    chmod(own_link(file).c_str(), (status.st_mode & ALLPERMS) | missing);
}

}  // namespace opkit::broker
