#include "sandbox/broker/private_ipc.hpp"

#include <mqueue.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <unistd.h>

#include "core/base/digest.hpp"
#include "sandbox/broker/caller.hpp"
#include "sandbox/broker/request.hpp"

namespace opkit::broker {
namespace {

constexpr int for_other_users = S_IRWXG | S_IRWXO;

int remove_object(long kind, int id) {
  if (kind == SYS_semget) return error_of(syscall(SYS_semctl, id, 0, IPC_RMID, 0));
  return error_of(syscall(kind == SYS_shmget ? SYS_shmctl : SYS_msgctl, id, IPC_RMID, 0));
}

// The other commands take an index into the host's table in place of an id.
bool takes_id(long kind, int command) {
  if (command == IPC_STAT || command == IPC_SET) return true;
  if (kind == SYS_shmget) return command == SHM_LOCK || command == SHM_UNLOCK;
  return kind == SYS_semget && command >= GETPID && command <= SETALL;
}

}  // namespace

PrivateIpc::~PrivateIpc() {
  for (const auto& [kind, id] : objects_) remove_object(kind, id);
  for (const auto& name : queues_) syscall(SYS_mq_unlink, name.c_str());
}

Answer PrivateIpc::perform(const Notice& notice, const Listener& listener) {
  const int id = notice.int_at(0);
  switch (notice.number) {
    case SYS_shmget:
    case SYS_semget:
    case SYS_msgget: return get(notice);
    case SYS_shmat: return use(SYS_shmget, id);
    case SYS_semop:
    case SYS_semtimedop: return use(SYS_semget, id);
    case SYS_msgsnd:
    case SYS_msgrcv: return use(SYS_msgget, id);
    case SYS_shmctl: return control(SYS_shmget, id, notice.int_at(1));
    case SYS_semctl: return control(SYS_semget, id, notice.int_at(2));
    case SYS_msgctl: return control(SYS_msgget, id, notice.int_at(1));
    default: return use_queue(notice, listener);
  }
}

const std::string& PrivateIpc::salt() {
  if (salt_.empty()) salt_ = "opkit-" + random_id() + '-';
  return salt_;
}

Answer PrivateIpc::get(const Notice& notice) {
  const Kind kind = notice.number;
  const int key = notice.int_at(0) == IPC_PRIVATE
                      ? IPC_PRIVATE
                      : notice.int_at(0) ^ static_cast<int>(std::hash<std::string>()(salt()));
  const int flags = notice.int_at(kind == SYS_msgget ? 1 : 2) & ~for_other_users;
  const auto ask = [&](int with) {
    return static_cast<int>(kind == SYS_msgget ? syscall(kind, key, with)
                                               : syscall(kind, key, notice.arguments[1], with));
  };
  if (key == IPC_PRIVATE || (flags & IPC_CREAT) != 0) {
    const int id = ask(flags | IPC_EXCL);
    if (id < 0 && (errno != EEXIST || (flags & IPC_EXCL) != 0)) return Answer::of(errno);
    if (id >= 0) return Answer::returning(objects_.emplace(kind, id).first->second);
  }
  const int id = ask(flags & ~IPC_CREAT);
  if (id < 0) return Answer::of(errno);
  return objects_.contains({kind, id}) ? Answer::returning(id) : Answer::of(EACCES);
}

// As in a namespace, the host's objects do not exist.
Answer PrivateIpc::use(Kind kind, int id) const {
  return objects_.contains({kind, id}) ? Answer::to_kernel() : Answer::of(EINVAL);
}

Answer PrivateIpc::control(Kind kind, int id, int command) {
  if (command == IPC_INFO) return Answer::to_kernel();
  if (command != IPC_RMID) return takes_id(kind, command) ? use(kind, id) : Answer::of(EINVAL);
  // Someone else's object may get this id later.
  return Answer::of(objects_.erase({kind, id}) != 0 ? remove_object(kind, id) : EINVAL);
}

Answer PrivateIpc::use_queue(const Notice& notice, const Listener& listener) {
  const bool opens = notice.number == SYS_mq_open;
  const auto request = read_request(notice, {notice.number, Operation::open, opens ? "nom" : "n"});
  if (!request) return Answer::of(request.error());
  if (request->name.empty()) return Answer::of(ENOENT);
  mq_attr sizes{};
  const bool has_sizes = opens && notice.arguments[3] != 0;
  if (const int error = has_sizes ? read_memory(notice.thread, notice.arguments[3], sizes) : 0; error != 0)
    return Answer::of(error);
  if (!listener.is_waiting(notice)) return Answer::of(EINTR);
  const std::string name = salt() + request->name;
  if (!opens)
    return Answer::of(queues_.erase(name) != 0 ? error_of(syscall(SYS_mq_unlink, name.c_str())) : ENOENT);
  Fd queue(static_cast<int>(syscall(SYS_mq_open, name.c_str(), request->flags,
                                    request->mode & ~for_other_users, has_sizes ? &sizes : nullptr)));
  if (!queue) return Answer::of(errno);
  queues_.insert(name);
  return {Answer::Kind::descriptor, 0, std::move(queue), true};
}

}  // namespace opkit::broker
