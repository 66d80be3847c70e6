// Runs at build time and writes the seccomp filters as a header: libseccomp takes longer to build one
// than opkit takes for a whole call.
#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <linux/fsverity.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <fstream>
#include <initializer_list>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>

#include "sandbox/linux/lookup_calls.hpp"
#include "sandbox/linux/path_queries.hpp"
#include "sandbox/linux/process_calls.hpp"
#include "sandbox/linux/socket_calls.hpp"
#include "sandbox/linux/trapped_calls.hpp"

namespace {

constexpr unsigned api_with_notifications = 5;

// The kernel reads these arguments as int, so the upper half must not decide.
scmp_arg_cmp equals(unsigned argument, std::uint64_t value, std::uint64_t mask = 0xFFFFFFFF) {
  return {argument, SCMP_CMP_MASKED_EQ, mask, value};
}

class FilterWriter {
 public:
  FilterWriter() {
    check(seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS));
    // A binary tree. As it loads a filter, the kernel runs it once for every system call.
    check(seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_OPTIMIZE, 2));
  }

  FilterWriter& deny(int error, std::initializer_list<const char*> calls,
                     std::initializer_list<scmp_arg_cmp> conditions = {}) {
    for (const char* call : calls) {
      add(SCMP_ACT_ERRNO(error), seccomp_syscall_resolve_name(call), conditions);
    }
    return *this;
  }

  FilterWriter& add(std::uint32_t action, long call, std::initializer_list<scmp_arg_cmp> conditions = {}) {
    check(seccomp_rule_add_array(context_.get(), action, static_cast<int>(call),
                                 static_cast<unsigned>(conditions.size()), conditions.begin()));
    return *this;
  }

  void write(std::ostream& header, const char* name) {
    const int file = memfd_create("filter", 0);
    check(seccomp_export_bpf(context_.get(), file));
    lseek(file, 0, SEEK_SET);
    header << "inline constexpr auto " << name << " = std::to_array<sock_filter>({\n";
    for (sock_filter step{}; read(file, &step, sizeof step) == sizeof step;) {
      header << "    {" << step.code << ", " << +step.jt << ", " << +step.jf << ", " << step.k << "U},\n";
    }
    header << "});\n";
    close(file);
  }

 private:
  static void check(int result) {
    if (result < 0) throw std::runtime_error("libseccomp failed with " + std::to_string(result));
  }

  std::unique_ptr<void, void (*)(void*)> context_{seccomp_init(SCMP_ACT_ALLOW), seccomp_release};
};

enum class Trapped : std::uint8_t { nothing, writes, writes_and_reads, writes_and_network };

constexpr scmp_arg_cmp is_not_marked{4, SCMP_CMP_NE, opkit::untrapped_open, 0};

// The broker may be all that hides a file, so only an open with O_PATH gets past it by the mark.
void trap_reads(FilterWriter& filter) {
  for (const auto& call : opkit::path_queries) {
    const auto flags = static_cast<unsigned>(call.arguments.find('o'));
    if (call.number == SYS_openat) {
      filter.add(SCMP_ACT_NOTIFY, call.number, {equals(flags, 0, O_PATH)});
      filter.add(SCMP_ACT_NOTIFY, call.number, {is_not_marked});
    } else if (std::ranges::count(opkit::repeated_calls, call.number) != 0) {
      filter.add(SCMP_ACT_NOTIFY, call.number, {is_not_marked});
    } else if (call.number == SYS_newfstatat || call.number == SYS_statx) {
      filter.add(SCMP_ACT_NOTIFY, call.number, {equals(flags, 0, AT_EMPTY_PATH)});  // Else it is an `fstat`.
    } else {
      filter.add(SCMP_ACT_NOTIFY, call.number);
    }
  }
  filter.add(SCMP_ACT_NOTIFY, SYS_openat2);
  for (const long call : opkit::newer_path_queries) filter.add(SCMP_ACT_ERRNO(ENOSYS), call);
  // Once the broker has gone, a listener of the command's own could let an open through.
  filter.add(SCMP_ACT_ERRNO(EBUSY), SYS_seccomp,
             {equals(0, SECCOMP_SET_MODE_FILTER),
              equals(1, SECCOMP_FILTER_FLAG_NEW_LISTENER, SECCOMP_FILTER_FLAG_NEW_LISTENER)});
  // The broker could no longer read the process's requests. It is told that this worked.
  filter.add(SCMP_ACT_ERRNO(0), SYS_prctl, {equals(0, PR_SET_DUMPABLE), equals(1, 0)});
}

void trap(FilterWriter& filter, Trapped trapped) {
  const bool traps_reads = trapped == Trapped::writes_and_reads;
  if (traps_reads) trap_reads(filter);
  for (const auto& call : opkit::trapped_calls) {
    const auto flags = call.arguments.find('o');
    if (call.number == SYS_openat2) {
      if (!traps_reads) filter.add(SCMP_ACT_NOTIFY, call.number, {is_not_marked});
    } else if (call.operation != opkit::Operation::open || flags == std::string_view::npos) {
      filter.add(SCMP_ACT_NOTIFY, call.number);
    } else if (!traps_reads) {
      for (const int flag : {O_WRONLY, O_RDWR, O_CREAT, O_TRUNC})
        filter.add(SCMP_ACT_NOTIFY, call.number, {equals(static_cast<unsigned>(flags), flag, flag)});
    }
  }
  if (trapped == Trapped::writes_and_network) {
    for (const auto& call : opkit::trapped_network_calls) filter.add(SCMP_ACT_NOTIFY, call.number);
  }
  for (const long call : opkit::newer_attribute_calls) filter.add(SCMP_ACT_ERRNO(ENOSYS), call);
  // These change or make an entry through a descriptor that is open only for reading.
  for (const std::uint64_t request :
       {FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR, FS_IOC_ENABLE_VERITY, FS_IOC_SET_ENCRYPTION_POLICY,
        BTRFS_IOC_SNAP_CREATE, BTRFS_IOC_SNAP_CREATE_V2, BTRFS_IOC_SUBVOL_CREATE, BTRFS_IOC_SUBVOL_CREATE_V2,
        BTRFS_IOC_SNAP_DESTROY, BTRFS_IOC_SNAP_DESTROY_V2})
    filter.add(SCMP_ACT_ERRNO(EOPNOTSUPP), SYS_ioctl, {equals(1, request)});
}

void write_main_filter(std::ostream& header, const char* name, Trapped trapped) {
  FilterWriter filter;
  // ENOSYS makes programs fall back to calls whose arguments a filter can read.
  filter.deny(ENOSYS, {"io_uring_setup", "clone3"})
      .deny(EPERM, {"keyctl", "add_key", "request_key", "bpf", "perf_event_open", "userfaultfd", "syslog"})
      .deny(EPERM, {"clone", "unshare"}, {equals(0, CLONE_NEWUSER, CLONE_NEWUSER)})
      .deny(EPERM, {"ioctl"}, {equals(1, TIOCSTI)})
      .deny(EPERM, {"ioctl"}, {equals(1, TIOCLINUX)})
      .deny(EPERM, {"prlimit64"}, {equals(0, 1)})  // Process 1 is opkit's own.
      .deny(EACCES, {"socket"}, {equals(0, AF_VSOCK)});
  if (trapped != Trapped::nothing) trap(filter, trapped);
  filter.write(header, name);
}

// The command's own start is not trapped, as the broker runs only after it.
void write_lookup_filter(std::ostream& header) {
  FilterWriter filter;
  for (const auto& call : opkit::lookup_calls) {
    if (call.number == SYS_execve) {
      filter.add(SCMP_ACT_NOTIFY, call.number, {is_not_marked});
    } else {
      filter.add(SCMP_ACT_NOTIFY, call.number);
    }
  }
  filter.write(header, "lookups");
}

// A call that names the caller, or its own group, as 0 is not trapped.
void trap_process_call(FilterWriter& filter, const opkit::ProcessCall& call) {
  const auto trap_if = [&](scmp_arg_cmp condition) { filter.add(SCMP_ACT_NOTIFY, call.number, {condition}); };
  const auto is_set = [](unsigned argument) { return scmp_arg_cmp{argument, SCMP_CMP_NE, 0, 0}; };
  switch (call.aimed) {
    case opkit::Aimed::first:
    case opkit::Aimed::as_kill: trap_if(is_set(0)); break;
    case opkit::Aimed::second:
    case opkit::Aimed::new_group: trap_if(is_set(1)); break;
    case opkit::Aimed::by_kind:
      trap_if(is_set(1));
      trap_if(equals(0, call.process_kind + 2));
      break;
    case opkit::Aimed::by_handle: filter.add(SCMP_ACT_NOTIFY, call.number); break;
    case opkit::Aimed::file_owner:
      trap_if(equals(1, call.number == SYS_fcntl ? F_SETOWN : FIOSETOWN));
      trap_if(equals(1, call.number == SYS_fcntl ? F_SETOWN_EX : SIOCSPGRP));
  }
}

// Joins the broker's filter at the basic level.
void write_separation_filter(std::ostream& header, const char* name, bool with_signals) {
  FilterWriter filter;
  for (const auto& call : opkit::process_calls) {
    if (with_signals || !call.signals) trap_process_call(filter, call);
  }
  for (const long call : opkit::ipc_calls) filter.add(SCMP_ACT_NOTIFY, call);
  filter.add(SCMP_ACT_NOTIFY, SYS_ioctl, {equals(1, TIOCGPTPEER)}).write(header, name);
}

// Comes before the broker's main filter at the basic level.
void write_socket_filter(std::ostream& header) {
  FilterWriter filter;
  for (const long call : opkit::naming_socket_calls) filter.add(SCMP_ACT_NOTIFY, call);
  filter.add(SCMP_ACT_NOTIFY, SYS_socketpair, {{0, SCMP_CMP_NE, AF_UNIX, 0}});
  for (const int type : {SOCK_DGRAM, SOCK_RAW})
    filter.add(SCMP_ACT_NOTIFY, SYS_socketpair, {equals(1, type, 0xF)});
  const auto is_datagram =
      equals(0, opkit::first_datagram_descriptor, 0xFFFFFFFF & ~(opkit::datagram_descriptors - 1U));
  filter.add(SCMP_ACT_NOTIFY, SYS_write, {is_datagram})
      .add(SCMP_ACT_NOTIFY, SYS_writev, {is_datagram})
      .add(SCMP_ACT_NOTIFY, SYS_sendmsg, {is_datagram, {3, SCMP_CMP_NE, opkit::untrapped_open, 0}})
      .add(SCMP_ACT_NOTIFY, SYS_sendmmsg, {is_datagram})
      .add(SCMP_ACT_NOTIFY, SYS_sendto, {is_datagram})
      .add(SCMP_ACT_NOTIFY, SYS_sendto, {{4, SCMP_CMP_NE, 0, 0}});
  filter.write(header, "sockets");
}

// Each would connect without `connect`, or send packets elsewhere than the broker chose.
void write_detour_filter(std::ostream& header) {
  FilterWriter filter;
  const auto deny_options = [&](int error, int level, std::initializer_list<int> options) {
    for (const int option : options)
      filter.deny(error, {"setsockopt"}, {equals(1, level), equals(2, option)});
  };
  deny_options(EOPNOTSUPP, IPPROTO_TCP, {TCP_FASTOPEN_CONNECT});
  deny_options(ENOPROTOOPT, IPPROTO_IP, {IP_MINTTL});
  deny_options(EPERM, SOL_SOCKET, {SO_BINDTODEVICE, SO_BINDTOIFINDEX});
  // Joining a group tells the network so.
  deny_options(ENODEV, IPPROTO_IP,
               {IP_ADD_MEMBERSHIP, IP_ADD_SOURCE_MEMBERSHIP, MCAST_JOIN_GROUP, MCAST_JOIN_SOURCE_GROUP});
  deny_options(ENODEV, IPPROTO_IPV6, {IPV6_ADD_MEMBERSHIP, MCAST_JOIN_GROUP, MCAST_JOIN_SOURCE_GROUP});
  filter.deny(EOPNOTSUPP, {"sendto", "sendmmsg"}, {equals(3, MSG_FASTOPEN, MSG_FASTOPEN)})
      .deny(EOPNOTSUPP, {"sendmsg"}, {equals(2, MSG_FASTOPEN, MSG_FASTOPEN)})
      .deny(ENOPROTOOPT, {"setsockopt"},
            {equals(1, IPPROTO_IP), equals(2, IP_OPTIONS), {4, SCMP_CMP_NE, 0, 0}})
      .write(header, "no_detours");
}

void write_filters(std::ostream& header) {
  header << "#pragma once\n#include <linux/filter.h>\n#include <array>\nnamespace opkit::filters {\n";
  write_main_filter(header, "always", Trapped::nothing);
  write_main_filter(header, "brokered", Trapped::writes);
  write_main_filter(header, "brokered_with_reads", Trapped::writes_and_reads);
  write_main_filter(header, "brokered_with_network", Trapped::writes_and_network);
  write_lookup_filter(header);
  write_socket_filter(header);
  write_detour_filter(header);
  FilterWriter().deny(ENOSYS, {"openat2"}).write(header, "no_openat2");
  write_separation_filter(header, "separation", false);
  write_separation_filter(header, "separation_with_signals", true);
  FilterWriter no_ipc;
  for (const long call : opkit::ipc_calls) no_ipc.add(SCMP_ACT_ERRNO(EPERM), call);
  no_ipc.write(header, "no_host_ipc");
  FilterWriter()
      .deny(EACCES, {"socket", "socketpair"}, {{0, SCMP_CMP_NE, AF_UNIX, 0}})
      .write(header, "no_network");
  // A datagram pair can still send to any named socket.
  FilterWriter()
      .deny(EACCES, {"socket"}, {equals(0, AF_UNIX)})
      .deny(EACCES, {"socketpair"}, {equals(1, SOCK_DGRAM, 0xF)})
      .deny(EACCES, {"socketpair"}, {equals(1, SOCK_RAW, 0xF)})
      .write(header, "no_named_sockets");
  // Before ABI 3, Landlock checks truncation only where a file is opened for writing.
  FilterWriter truncation;
  truncation.deny(EACCES, {"truncate"}).deny(ENOSYS, {"openat2"});
  for (const int mode : {O_RDONLY, O_ACCMODE}) {
    truncation.deny(EACCES, {"open"}, {equals(1, O_TRUNC | mode, O_TRUNC | O_ACCMODE)})
        .deny(EACCES, {"openat"}, {equals(2, O_TRUNC | mode, O_TRUNC | O_ACCMODE)});
  }
  truncation.write(header, "no_truncation");
  header << "}\n";
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: opkit-filters HEADER");
  // Otherwise libseccomp offers only what the kernel or emulator that runs the build has.
  if (seccomp_api_set(api_with_notifications) != 0) throw std::runtime_error("libseccomp 2.5 is needed");
  std::ofstream header(argv[1]);
  write_filters(header);
  return header.flush() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
