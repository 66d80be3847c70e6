#pragma once

#include "core/store/repository.hpp"
#include "sandbox/policy/helper.hpp"

namespace opkit {

/// Makes `call`, whose `argv` is what follows "git", a call of git that reads `repository` and runs
/// neither its hooks nor its file monitor.
inline HelperCall git_call(const Repository& repository, HelperCall call) {
  call.argv.insert(call.argv.begin(),
                   {"git", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"});
  call.cwd = repository.root;
  call.read.insert(call.read.end(), {repository.root, repository.common_dir});
  call.read.insert(call.read.end(), repository.borrowed.begin(), repository.borrowed.end());
  call.environment.insert({{"GIT_DIR", repository.git_dir}, {"GIT_WORK_TREE", repository.root}});
  return call;
}

}  // namespace opkit
